#include "serve/server.h"

#include <errno.h>
#include <microhttpd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/late_library.h"
#include "export/pprof.h"
#include "serve/metrics.h"

#define HTTP_LIBRARY "libmicrohttpd.so.12"
#define HTTP(function) BUNDLED(HTTP_LIBRARY, MHD_##function)

enum {
    DEFAULT_SECONDS = 30, // as Go's net/http/pprof
    MAX_SECONDS = 300,
    MAX_CONNECTIONS = 64,
    MAX_REQUEST_SIZE = 16 << 10,
    IDLE_SECONDS = 10,
    FAREWELL_MILLISECONDS = 3000,
};

struct Server {
    struct MHD_Daemon *daemon;
    const Token *token;
    Windows *windows;
    atomic_uint answering;
};

typedef struct {
    Server *server;
    struct MHD_Connection *connection;
    const char *path, *method;
    FILE *body;
    unsigned status;
    const char *type;
    const char *header, *header_value; // one more, if any
} Exchange;

#define PLAIN_TEXT "text/plain; charset=utf-8"

static Error *refuse(Exchange *exchange, unsigned status, Error *reason) {
    exchange->status = status;
    return reason;
}

static Error *answer_profile(Exchange *exchange) {
    const char *text =
        HTTP(lookup_connection_value)(exchange->connection, MHD_GET_ARGUMENT_KIND, "seconds");
    char *end = nullptr;
    long seconds = text ? strtol(text, &end, 10) : 0;
    if ((end && *end) || seconds < 0 || seconds > MAX_SECONDS)
        return refuse(exchange, MHD_HTTP_BAD_REQUEST,
                      error_new("seconds must be a whole number, at most %d", MAX_SECONDS));
    SCOPED_PROFILE Profile *profile = nullptr;
    // The wait is ours, and must not count as the client's idleness.
    HTTP(set_connection_option)(exchange->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    Error *error =
        windows_collect(exchange->server->windows,
                        (uint64_t)(seconds ? seconds : DEFAULT_SECONDS) * SECOND, &profile);
    error = error ? error : export_pprof(profile, nullptr, exchange->body);
    HTTP(set_connection_option)(exchange->connection, MHD_CONNECTION_OPTION_TIMEOUT,
                                (unsigned)IDLE_SECONDS);
    if (error)
        return refuse(exchange,
                      error_code(error) == EBUSY ? MHD_HTTP_TOO_MANY_REQUESTS
                                                 : MHD_HTTP_SERVICE_UNAVAILABLE,
                      error);
    exchange->type = "application/octet-stream";
    exchange->header = "Content-Disposition";
    exchange->header_value = "attachment; filename=\"profile\"";
    return nullptr;
}

static Error *answer(void *context) {
    Exchange *exchange = context;
    const Token *token = exchange->server->token;
    const char *credentials =
        HTTP(lookup_connection_value)(exchange->connection, MHD_HEADER_KIND, "Authorization");
    if (token && !token_accepts(token, credentials)) {
        exchange->header = "WWW-Authenticate";
        exchange->header_value = "Bearer realm=\"spoor\"";
        return refuse(exchange, MHD_HTTP_UNAUTHORIZED,
                      error_new("send the header `Authorization: Bearer TOKEN`"));
    }
    if (strcmp(exchange->method, "GET") != 0) {
        exchange->header = "Allow";
        exchange->header_value = "GET";
        return refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, error_new("use GET"));
    }
    if (strcmp(exchange->path, "/debug/pprof/profile") == 0)
        return answer_profile(exchange);
    if (strcmp(exchange->path, "/metrics") != 0)
        return refuse(exchange, MHD_HTTP_NOT_FOUND,
                      error_new("there are only /debug/pprof/profile?seconds=N and /metrics"));
    WindowTotals totals = windows_totals(exchange->server->windows);
    metrics_print(exchange->body, &totals);
    exchange->type = "text/plain; version=0.0.4; charset=utf-8";
    return nullptr;
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, [[maybe_unused]] const char *version,
                              [[maybe_unused]] const char *upload,
                              [[maybe_unused]] size_t *upload_size, void **state) {
    Server *server = *state = context;
    server->answering++;
    char *body = nullptr;
    size_t size = 0;
    Exchange exchange = {server,      connection, path, method, open_memstream(&body, &size),
                         MHD_HTTP_OK, PLAIN_TEXT};
    if (!exchange.body)
        return MHD_NO;
    SCOPED(error_free_scoped) Error *error = memory_guard(answer, &exchange);
    if (error) {
        fseek(exchange.body, 0, SEEK_SET);
        fprintf(exchange.body, "%s\n", error_message(error));
        if (exchange.status == MHD_HTTP_OK)
            exchange.status = MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
    bool is_whole = !ferror(exchange.body);
    is_whole &= fclose(exchange.body) == 0;
    struct MHD_Response *response =
        is_whole ? HTTP(create_response_from_buffer)(size, body, MHD_RESPMEM_MUST_FREE) : nullptr;
    if (!response) {
        free(body);
        return MHD_NO;
    }
    HTTP(add_response_header)(response, "Content-Type", exchange.type);
    HTTP(add_response_header)(response, "X-Content-Type-Options", "nosniff");
    if (exchange.header)
        HTTP(add_response_header)(response, exchange.header, exchange.header_value);
    // With this, pprof shows the body of a refusal.
    if (error)
        HTTP(add_response_header)(response, "X-Go-Pprof", "1");
    enum MHD_Result result = HTTP(queue_response)(connection, exchange.status, response);
    HTTP(destroy_response)(response);
    return result;
}

static void note_completed([[maybe_unused]] void *context,
                           [[maybe_unused]] struct MHD_Connection *connection, void **state,
                           [[maybe_unused]] enum MHD_RequestTerminationCode reason) {
    Server *server = *state;
    if (server)
        server->answering--;
}

Error *server_create(Listener *listener, const Token *token, Windows *windows, Server **result) {
    TRY(BUNDLED_CHECK(HTTP_LIBRARY, "libmicrohttpd12"));
    SCOPED_FREE Server *server = NEW(Server);
    *server = (Server){.token = token, .windows = windows};
    server->daemon = HTTP(start_daemon)(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD, 0, nullptr, nullptr, handle,
        server, MHD_OPTION_LISTEN_SOCKET, fd_take(&listener->socket), MHD_OPTION_NOTIFY_COMPLETED,
        note_completed, nullptr, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        (size_t)MAX_REQUEST_SIZE, MHD_OPTION_END);
    if (!server->daemon)
        return error_system(errno, "cannot start the HTTP server");
    *result = TAKE(server);
    return nullptr;
}

void server_destroy(Server *server) {
    if (!server)
        return;
    for (int waited = 0; server->answering && waited < FAREWELL_MILLISECONDS; waited++)
        usleep(1000);
    HTTP(stop_daemon)(server->daemon);
    free(server);
}
