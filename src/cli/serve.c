#include "cli/commands.h"
#include "cli/sampling.h"
#include "serve/server.h"

#define DEFAULT_ADDRESS "127.0.0.1:7766"

typedef struct {
    const char *address, *token_file;
    bool no_auth;
    SamplingSettings sampling;
} Settings;

static const Option options[] = {
    {0, "listen", "HOST:PORT", "where to listen (default " DEFAULT_ADDRESS ")", parse_text,
     offsetof(Settings, address)},
    {0, "token-file", "FILE", "the token that requests must show (default: make one)", parse_text,
     offsetof(Settings, token_file)},
    {0, "no-auth", nullptr, "answer anyone who can connect", parse_flag,
     offsetof(Settings, no_auth)},
    {},
};

static Error *run(void *context, char **operands, int *status) {
    Settings *settings = context;
    if (*operands)
        return usage_error(status, error_new("serve runs no command; start it, and give -p PID"));
    if (settings->no_auth && settings->token_file)
        return usage_error(status, error_new("give --token-file or --no-auth, not both"));
    SCOPED(token_deinit) Token token = {};
    if (!settings->no_auth)
        TRY(settings->token_file ? token_read(&token, settings->token_file) : token_make(&token));
    SCOPED(listener_deinit) Listener listener;
    TRY(listener_open(&listener, settings->address));

    SCOPED(session_destroy_scoped) Session *session = nullptr;
    SCOPED(windows_destroy_scoped) Windows *windows = nullptr;
    SCOPED(server_destroy_scoped) Server *server = nullptr;
    settings->sampling.session.pipeline.totals_only = true;
    TRY(cli_start_session(&settings->sampling, operands, status, &session));
    TRY(windows_create(session, &windows));
    TRY(server_create(&listener, settings->no_auth ? nullptr : &token, windows, &server));
    if (session_advice(session))
        cli_say("%s", session_advice(session));
    if (token.made_path)
        cli_say("the token is in %s", token.made_path);
    cli_say("listening on %s", listener.url);
    return windows_run(windows);
}

const Command serve_command = {
    .name = "serve",
    .summary = "offer profiles over HTTP, for Parca, Pyroscope and pprof",
    .operands = "(-p PID | --cgroup DIR | -a)",
    .description =
        "Samples the target until it ends or spoor is stopped, and answers\n"
        "GET /debug/pprof/profile?seconds=N and GET /metrics. Every request needs the header\n"
        "`Authorization: Bearer TOKEN`.",
    .examples = "sudo spoor serve -a --token-file /etc/spoor/token\n"
                "spoor serve -p 1234 --no-auth\n"
                "go tool pprof 'http://" DEFAULT_ADDRESS "/debug/pprof/profile?seconds=10'\n",
    .groups = {{"Options", options, 0}, SAMPLING_GROUPS(offsetof(Settings, sampling))},
    .settings_size = sizeof(Settings),
    .defaults = &(Settings){DEFAULT_ADDRESS, .sampling.session.sampling.frequency = 99},
    .run = run,
};
