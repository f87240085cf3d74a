#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sysexits.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/sampling.h"
#include "export/export.h"
#include "process/functions.h"
#include "profile/merge.h"
#include "report/crxprof_tree.h"

constexpr uint64_t KEYBOARD_INTERVAL = 50 * MILLISECOND;
constexpr uint64_t QUICK_SUCCESSION = 500 * MILLISECOND;

typedef struct {
    CrxprofStyle style;
    const char *dump;
    bool print_symbols;
    SamplingSettings sampling;
} Settings;

typedef struct {
    const Settings *settings;
    Merger *so_far;
    uint64_t samples; // before they were summed by stack
} Viewer;

static const Option options[] = {
    {'f', "freq", "HZ", "samples per second (default 100)", parse_count,
     offsetof(Settings, sampling.session.sampling.frequency)},
    {'r', "realtime", nullptr, "count time asleep too", parse_flag,
     offsetof(Settings, sampling.session.sampling.wall)},
    {'t', "threshold", "PERCENT", "leave out smaller calls (default 5)", parse_percent,
     offsetof(Settings, style.threshold)},
    {'m', "max-depth", "N", "show at most N levels", parse_count,
     offsetof(Settings, style.max_depth)},
    {'d', "dump", "FILE", "also write the whole profile in Callgrind's format, at each print",
     parse_text, offsetof(Settings, dump)},
    {0, "full-stack", nullptr, "keep the leading calls that all samples share", parse_flag,
     offsetof(Settings, style.full_stack)},
    {0, "print-symbols", nullptr, "only list each function's address, size and name", parse_flag,
     offsetof(Settings, print_symbols)},
    {0, "source", "auto|bpf|perf|ptrace", "how to sample", parse_text,
     offsetof(Settings, sampling.session.source)},
    {},
};

static void print_function(uint64_t address, uint64_t size, const char *name) {
    SCOPED_FREE char *clean = text_clean(name);
    printf("0x%" PRIx64 "\t%" PRIu64 "\t%s\n", address, size, clean);
}

static Error *print_symbols(pid_t pid) {
    SCOPED(finder_release_scoped) Finder *finder = nullptr;
    TRY(finder_create(&(FinderOptions){}, &finder));
    return process_visit_functions(pid, finder, print_function);
}

static Error *show(void *context, Profile *latest) {
    Viewer *viewer = context;
    SCOPED_PROFILE Profile *part = latest;
    TRY(merger_add(viewer->so_far, part));
    viewer->samples += part->health.samples;
    const Profile *profile = viewer->so_far->profile;
    if (!profile->health.samples) {
        puts("--- No samples yet");
        return nullptr;
    }
    printf("--- %" PRIu64 " samples taken (%" PRIu64 " dropped)\n", viewer->samples,
           profile->health.lost);
    crxprof_tree_print(stdout, profile, &viewer->settings->style);
    if (viewer->settings->dump) {
        TRY(export_profile(profile, export_format_named("callgrind"), &(ExportOptions){},
                           viewer->settings->dump));
        printf("--- Profile saved to %s (Callgrind format)\n", viewer->settings->dump);
    }
    return nullptr;
}

// A job in the background would be stopped for reading its terminal.
static bool enter_was_pressed(void) {
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    if ((foreground > 0 && foreground != getpgrp()) ||
        poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) <= 0)
        return false;
    char keys[256];
    ssize_t count = read(STDIN_FILENO, keys, sizeof keys);
    return count > 0 && memchr(keys, '\n', (size_t)count);
}

// `*ended` says whether it was the target that left, and not the user.
static Error *follow(Session *session, Viewer *viewer, bool *ended) {
    for (uint64_t interrupted_at = 0;;) {
        SessionStep step;
        TRY(session_step(session, clock_now() + KEYBOARD_INTERVAL, &step));
        *ended = step.ended;
        bool interrupted = step.signal == SIGINT;
        if (step.ended || (step.signal && !interrupted) ||
            (interrupted && clock_now() < interrupted_at + QUICK_SUCCESSION))
            return nullptr;
        if (interrupted)
            interrupted_at = clock_now();
        if (interrupted || enter_was_pressed())
            session_cut(session, show, viewer);
    }
}

static Error *run(void *context, char **operands, int *status) {
    Settings *settings = context;
    pid_t pid;
    TRY(usage_error(status, parse_pid_operand(operands, &pid)));
    if (settings->print_symbols)
        return print_symbols(pid);

    setlinebuf(stdout);
    SCOPED(merger_deinit) Merger so_far;
    merger_init(&so_far);
    Viewer viewer = {settings, &so_far};
    printf("--- Attaching to process: %d\n", pid);
    settings->sampling.pids = (StringVector){(const char **)operands, 1};
    settings->sampling.session.pipeline.totals_only = true;
    SCOPED(session_destroy_scoped) Session *session = nullptr;
    TRY(cli_start_session(&settings->sampling, operands + 1, status, &session));
    printf("--- Starting profile (interval %.3gms)\n"
           "--- Press ENTER or ^C to show the profile, ^C twice to quit\n",
           1000.0 / settings->sampling.session.sampling.frequency);

    bool ended;
    TRY(follow(session, &viewer, &ended));
    SCOPED_PROFILE Profile *last = nullptr;
    TRY(session_finish(session, &last));
    if (!ended)
        return nullptr;
    printf("--- Traced process (%d) has ended\n", pid);
    return show(&viewer, TAKE(last));
}

const Command crxprof_command = {
    .name = "crxprof",
    .summary = "stand in for crxprof: a call tree of a running process, on request",
    .operands = "PID",
    .description = "Profiles a running process with crxprof's options and output. Enter or one\n"
                   "Ctrl-C prints the call tree so far, and a second Ctrl-C within half a second\n"
                   "quits. The tree is also printed when the process ends.",
    .examples = "spoor crxprof 4242\n"
                "spoor crxprof --realtime -t 1 -d callgrind.out 4242",
    .groups = {{"Options", options, 0}},
    .settings_size = sizeof(Settings),
    .defaults = &(const Settings){.style.threshold = 5, .sampling.session.sampling.frequency = 100},
    .run = run,
    .usage_status = EX_USAGE,
    .help_status = EX_USAGE,
};
