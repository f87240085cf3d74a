#include <unistd.h>

#include "cli/commands.h"
#include "cli/reading.h"
#include "cli/sampling.h"
#include "eu_stacktrace/stream_filter.h"

enum { STATUS_FATAL = 2, STATUS_WRONG_USAGE = 64, FREQUENCY = 1000, STEP_LIMIT = 1 << 16 };

typedef struct {
    const char *source, *destination, *mode, *format, *input, *output, *steps;
    bool gmon, force, debug, build_ids, wants_version;
    uint32_t verbosity;
    SamplingSettings sampling;
} Settings;

static Error *parse_repeats([[maybe_unused]] const char *text, void *target) {
    ++*(uint32_t *)target;
    return nullptr;
}

#define AT(field) offsetof(Settings, field)

static const Option stream_options[] = {
    {'s', "source", "perf_events|sysprof",
     "sample live, or read a Sysprof capture (default: sysprof, unless there is -p or a command)",
     parse_text, AT(source)},
    {'d', "dest", "gmon_out|sysprof|none",
     "what to write (default: sysprof for a capture, gmon_out for live samples)", parse_text,
     AT(destination)},
    {'m', "mode", "basic|naive|caching|passthru|none",
     "the first three unwind; passthru copies a capture as it is, and none drops its frames",
     parse_text, AT(mode)},
    {'i', "input", "PATH", "the capture, a file or a FIFO (default: standard input)", parse_text,
     AT(input)},
    {'o', "output", "PATH",
     "a file or a FIFO (default: standard output), or for gmon_out a folder (default: .)",
     parse_text, AT(output)},
    {'f', "format", "sysprof", "the format of a capture; there is only this one", parse_text,
     AT(format)},
    {'g', "gmon", nullptr, "the same as -d gmon_out", parse_flag, AT(gmon)},
    {0, "force", nullptr, "replace earlier gmon files, which are otherwise kept as NAME.old",
     parse_flag, AT(force)},
    {'n', "maxframes", "STEPS", "unwind at most this many callers (default: all)", parse_text,
     AT(steps)},
    {'V', "version", nullptr, "only print the version", parse_flag, AT(wants_version)},
    {},
};

static const Option live_options[] = {
    {'p', "pid", "PID", "sample this process, with its threads and future children", parse_texts,
     AT(sampling.pids)},
    {'e', "event", "EVENT", "sample on this event, as libpfm names it (default: CPU time)",
     parse_text, AT(sampling.session.sampling.event)},
    {},
};

static const Option log_options[] = {
    {'v', "verbose", nullptr, "print a line for each sample; may be repeated", parse_repeats,
     AT(verbosity)},
    {0, "debug", nullptr, "and a line for each frame", parse_flag, AT(debug)},
    {'w', "buildid", nullptr, "and each frame's build id", parse_flag, AT(build_ids)},
    {},
};

static bool is(const char *value, const char *word) {
    return value && strcmp(value, word) == 0;
}

static LogLevel log_level_of(const Settings *settings) {
    const char *value = getenv("ELFUTILS_STACKTRACE_VERBOSE");
    LogLevel level = settings->build_ids || is(value, "3") || is(value, "buildid") ? LOG_BUILD_IDS
                     : settings->debug || is(value, "2") || is(value, "debug")     ? LOG_FRAMES
                     : is(value, "1") || is(value, "true") || is(value, "verbose") ? LOG_SAMPLES
                                                                                   : LOG_NOTHING;
    if (!level && value && *value && !is(value, "0") && !is(value, "false"))
        cli_say("ELFUTILS_STACKTRACE_VERBOSE is one of 0, 1, 2, 3, false, true, verbose, debug, "
                "buildid, not \"%s\"",
                value);
    return MAX(level, MIN(settings->verbosity, LOG_BUILD_IDS));
}

static bool unwinds(const Settings *settings) {
    return !is(settings->mode, "passthru") && !is(settings->mode, "none");
}

static Error *settle(Settings *settings, bool has_command, StreamFilter *filter) {
    bool has_target = has_command || settings->sampling.pids.count;
    settings->source = settings->source ? settings->source : has_target ? "perf_events" : "sysprof";
    bool is_live = is(settings->source, "perf_events");
    const char *destination = settings->destination       ? settings->destination
                              : is_live || settings->gmon ? "gmon_out"
                                                          : "sysprof";
    filter->destination = is(destination, "gmon_out")  ? DESTINATION_GMON
                          : is(destination, "sysprof") ? DESTINATION_SYSPROF
                                                       : DESTINATION_NONE;
    bool is_gmon = filter->destination == DESTINATION_GMON;
    filter->path = settings->output ? settings->output : is_gmon ? "." : "-";
    filter->keep_old = !settings->force;
    settings->sampling.whole_system = is_live && !has_target;

    uint32_t steps = 0;
    if (settings->steps && !is(settings->steps, "0"))
        TRY(error_context(parse_count(settings->steps, &steps), "--maxframes"));
    filter->pipeline.frame_limit = settings->steps ? MIN(steps, STEP_LIMIT) + 1 : 0;

    if (settings->format && !is(settings->format, "sysprof"))
        return error_new("--format is sysprof, not \"%s\"; -f is not --force here",
                         settings->format);
    if (has_command && settings->sampling.pids.count)
        return error_new("give -p or a command, not both");
    if (!is_live && (has_target || settings->sampling.session.sampling.event))
        return error_new("-p, -e and a command go with -s perf_events");
    if (is_live && settings->input)
        return error_new("-i goes with -s sysprof");
    if (is_live && is(settings->mode, "passthru"))
        return error_new("-m passthru copies a capture, so it goes with -s sysprof");
    if (is_gmon && is(settings->mode, "passthru"))
        return error_new("-m passthru copies a capture, so it does not go with -d gmon_out");
    if (settings->gmon && !is_gmon)
        return error_new("-g does not go with -d %s", destination);
    if (settings->output && filter->destination == DESTINATION_NONE)
        return error_new("-o does not go with -d none");
    if (is_gmon && is(filter->path, "-"))
        return error_new("gmon_out is a folder of files; name it with -o");
    if (has_command && filter->destination == DESTINATION_SYSPROF && is(filter->path, "-"))
        return error_new("standard output belongs to the command; give -o a file or a FIFO");
    return nullptr;
}

static Error *sample_live(Settings *settings, char **command, int *status, StreamFilter *filter) {
    SessionOptions *session = &settings->sampling.session;
    filter->tally.needs_profile &= unwinds(settings);
    session->intercept = &filter->tally.sink;
    session->sampling.frequency = FREQUENCY;
    session->pipeline.totals_only = filter->destination != DESTINATION_SYSPROF;
    settings->sampling.frame_limit = filter->pipeline.frame_limit;
    Error *error = cli_start_session(&settings->sampling, command, status, &filter->tally.session);
    // A command that cannot be run is a failure like any other here, and not a shell's 127.
    *status = *status == STATUS_USAGE ? STATUS_USAGE : 0;
    TRY(error);
    if (session_advice(filter->tally.session))
        cli_say("%s", session_advice(filter->tally.session));
    return stream_filter_session(filter);
}

static Error *read_capture(const Settings *settings, StreamFilter *filter) {
    SCOPED(input_deinit) Input input = {};
    TRY(input_open(&input, settings->input ? settings->input : "-"));
    if (isatty(input.fd))
        return error_new("standard input is a terminal; give a Sysprof capture with -i or a pipe, "
                         "or sample with -p PID or -- COMMAND");
    stream_filter_drain_on_interrupt();
    return unwinds(settings)
               ? stream_filter_unwind_capture(filter, &input)
               : stream_filter_copy_capture(filter, &input, is(settings->mode, "none"));
}

static Error *run(void *context, char **command, int *status) {
    Settings *settings = context;
    if (settings->wants_version) {
        puts("eu-stacktrace (spoor) " SPOOR_VERSION);
        return nullptr;
    }
    SCOPED(finder_release_scoped) Finder *finder = nullptr;
    SCOPED(stream_filter_deinit) StreamFilter filter = {};
    TRY(usage_error(status, settle(settings, *command, &filter)));
    TRY(cli_create_finder(&settings->sampling.finding, &finder));
    filter.pipeline.finder = finder;
    TRY(stream_filter_init(&filter, log_level_of(settings)));
    TRY(is(settings->source, "perf_events") ? sample_live(settings, command, status, &filter)
                                            : read_capture(settings, &filter));
    cli_print_notes(filter.profile);
    if (unwinds(settings))
        tally_print(&filter.tally, stderr);
    if (filter.tally.session)
        session_wait(filter.tally.session);
    return nullptr;
}

const Command eu_stacktrace_command = {
    .name = "eu-stacktrace",
    .summary = "stand in for eu-stacktrace and eu-stackprof",
    .operands = "[-p PID | -- COMMAND...]",
    .description =
        "Copies a Sysprof capture from standard input to standard output, and unwinds its raw\n"
        "stacks into samples on the way. With -p, a command or -s perf_events (the whole system)\n"
        "it samples live, and writes gmon files. It ends with a table of processes, and exits\n"
        "with 0, with 2 on failure, with 64 for wrong usage, or with 1 at the third Ctrl-C.",
    .examples = "spoor eu-stacktrace -i raw.syscap -o unwound.syscap\n"
                "spoor eu-stacktrace -o gmon -- ./server --once\n"
                "spoor eu-stacktrace -p 1234 -d sysprof -o server.syscap\n",
    .groups = {{"Options", stream_options, 0},
               {"Live sampling", live_options, 0},
               {"Logging", log_options, 0},
               {"Finding binaries", finding_options, AT(sampling.finding)}},
    .settings_size = sizeof(Settings),
    .run = run,
    .runs_command = true,
    .failure_status = STATUS_FATAL,
    .usage_status = STATUS_WRONG_USAGE,
};
