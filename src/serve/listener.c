#include "serve/listener.h"

#include <errno.h>
#include <netdb.h>
#include <sys/socket.h>

#include "base/file.h"

static Error *bind_to(Listener *listener, const struct addrinfo *place) {
    listener->socket = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    if (listener->socket < 0 ||
        setsockopt(listener->socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(listener->socket, place->ai_addr, place->ai_addrlen) != 0 ||
        listen(listener->socket, SOMAXCONN) != 0 ||
        getsockname(listener->socket, (struct sockaddr *)&bound, &size) != 0)
        return error_system(errno, "cannot listen");
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    listener->url =
        memory_printf(place->ai_family == AF_INET6 ? "http://[%s]:%s" : "http://%s:%s", host, port);
    return nullptr;
}

Error *listener_open(Listener *listener, const char *address) {
    *listener = (Listener){.socket = -1};
    const char *colon = strrchr(address, ':');
    char *end = nullptr;
    if (!colon || strtoul(colon + 1, &end, 10) > UINT16_MAX || end == colon + 1 || *end)
        return error_new("\"%s\" is not HOST:PORT, such as 127.0.0.1:7766", address);
    int brackets = address[0] == '[' && colon[-1] == ']';
    SCOPED_FREE char *host =
        memory_printf("%.*s", (int)(colon - address) - 2 * brackets, address + brackets);
    struct addrinfo *places;
    struct addrinfo wanted = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int code = getaddrinfo(*host ? host : "127.0.0.1", colon + 1, &wanted, &places);
    if (code)
        return error_new("cannot listen on %s: %s; give --listen one of this machine's addresses",
                         address, gai_strerror(code));
    Error *error = bind_to(listener, places);
    freeaddrinfo(places);
    return error_cure(error_context(error, "%s", address), "choose another address with --listen");
}

void listener_deinit(Listener *listener) {
    fd_close(&listener->socket);
    free(TAKE(listener->url));
}
