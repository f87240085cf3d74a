#include "cli/commands.h"
#include "cli/finding.h"
#include "record/capture.h"
#include "report/thread_stacks.h"

static Error *run(void *settings, char **operands, int *status) {
    pid_t pid;
    TRY(usage_error(status, parse_pid_operand(operands, &pid)));
    SCOPED(finder_release_scoped) Finder *finder = nullptr;
    TRY(cli_create_finder(settings, &finder));
    SCOPED_PROFILE Profile *profile = nullptr;
    TRY(capture_stacks(pid, &(PipelineOptions){.finder = finder}, &profile));
    Screen screen = screen_of(stdout);
    thread_stacks_print(&screen, profile);
    return nullptr;
}

const Command stack_command = {
    .name = "stack",
    .summary = "print where every thread of a process is now",
    .operands = "PID",
    .description = "Prints every thread's stack once, with names and lines. Threads with equal\n"
                   "stacks are listed together. A running thread is stopped for a moment, and a\n"
                   "sleeping one usually not at all.",
    .examples = "spoor stack 4242",
    .groups = {{"Finding binaries", finding_options, 0}},
    .settings_size = sizeof(FinderOptions),
    .run = run,
};
