#include "top/top.h"

#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/sampling.h"
#include "top/held_output.h"

constexpr uint64_t SHORTEST_REFRESH = 50 * MILLISECOND;

typedef struct {
    TopOptions top;
    SamplingSettings sampling;
} Settings;

static const Option options[] = {
    {0, "refresh", "SECONDS", "how often the view changes (1)", parse_duration,
     offsetof(TopOptions, refresh)},
    {0, "window", "SECONDS", "how far back it looks (5)", parse_duration,
     offsetof(TopOptions, window)},
    {0, "hide-kernel", nullptr, "count time in the kernel as the function that entered it",
     parse_flag, offsetof(TopOptions, filter.hide_kernel)},
    {},
};

static Error *run(void *context, char **operands, int *status) {
    Settings *settings = context;
    if (settings->top.refresh < SHORTEST_REFRESH)
        return usage_error(status, error_new("--refresh is at least 50ms"));
    SCOPED(held_output_deinit) HeldOutput held = {};
    if (operands[0] && isatty(STDOUT_FILENO))
        TRY(held_output_begin(&held));
    SCOPED(session_destroy_scoped) Session *session = nullptr;
    TRY(cli_start_session(&settings->sampling, operands, status, &session));
    held_output_end(&held);

    bool ended = false;
    Error *error = top_run(session, &settings->top, &ended);
    // The session passes our signals on, so a command that we started ends with the view.
    if (operands[0] && !ended)
        kill(getpid(), SIGTERM);
    session_wait(session);
    return error;
}

const Command top_command = {
    .name = "top",
    .summary = "watch the hottest functions live",
    .operands = "(-- COMMAND... | -p PID[,PID...] | --cgroup DIR | -a)",
    .description =
        "Shows the hottest functions of the last few seconds. Enter opens one into its callers "
        "and\n"
        "callees, Left goes back, s sorts, Space pauses the view, and q quits. A COMMAND's output\n"
        "is shown afterwards, and quitting ends it. In a pipe, the list is printed at each "
        "refresh.",
    .examples = "spoor top -- ./server\n"
                "spoor top -p 1234 --wall\n"
                "sudo spoor top -a",
    .groups = {{"View", options, offsetof(Settings, top)},
               SAMPLING_GROUPS(offsetof(Settings, sampling))},
    .settings_size = sizeof(Settings),
    .defaults = &(Settings){.top = {.refresh = SECOND, .window = 5 * SECOND}},
    .run = run,
    .runs_command = true,
};
