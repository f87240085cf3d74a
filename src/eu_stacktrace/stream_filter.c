#include "eu_stacktrace/stream_filter.h"

#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "eu_stacktrace/relay.h"
#include "export/gmon.h"
#include "export/sysprof.h"

Error *stream_filter_init(StreamFilter *filter, LogLevel log_level) {
    tally_init(&filter->tally, log_level, filter->destination != DESTINATION_NONE);
    if (filter->destination == DESTINATION_GMON) {
        // Never published: it only shows that files can be made there.
        SCOPED_FREE char *probe = memory_printf("%s/gmon.out", filter->path);
        SCOPED(output_deinit) Output output = {};
        TRY(output_make_folder(filter->path));
        return output_open(&output, probe);
    }
    if (filter->destination == DESTINATION_NONE)
        return nullptr;
    TRY(output_open(&filter->output, filter->path));
    if (isatty(fileno(filter->output.stream)))
        return error_new("a Sysprof capture is not text; name a file with -o, or use a pipe");
    return nullptr;
}

void stream_filter_deinit(StreamFilter *filter) {
    tally_deinit(&filter->tally);
    output_deinit(&filter->output);
    profile_destroy(TAKE(filter->profile));
}

static Error *save_gmon(const StreamFilter *filter) {
    ExportOptions options = {.finder = filter->pipeline.finder, .keep_old = filter->keep_old};
    return export_gmon(filter->profile, &options, filter->path);
}

// A stream has its name from the start, and gets what there is before each wait for more.
static Error *pass_on(StreamFilter *filter) {
    return filter->output.stream ? output_finish(&filter->output) : nullptr;
}

// Ctrl-C also reaches whatever writes the input, whose last frames should not be lost.
static void on_interrupt([[maybe_unused]] int signal) {
    static volatile sig_atomic_t count;
    static const char message[] = "spoor: reading the rest of the input; the third Ctrl-C quits\n";
    if (++count >= 3)
        _exit(1);
    [[maybe_unused]] ssize_t ignored = write(STDERR_FILENO, message, sizeof message - 1);
}

void stream_filter_drain_on_interrupt(void) {
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt, .sa_flags = SA_RESTART},
              nullptr);
}

static Error *run_capture(StreamFilter *filter, Source *source) {
    SCOPED(pipeline_destroy_scoped) Pipeline *pipeline = nullptr;
    TRY(pipeline_create(&filter->pipeline, source, &pipeline));
    filter->tally.pipeline = pipeline;
    for (uint64_t next_flush = 0; !source->ended;) {
        TRY(pass_on(filter));
        TRY(source->ops->poll(source, &filter->tally.sink, -1, 0));
        if (clock_now() >= next_flush) {
            next_flush = clock_now() + SECOND;
            TRY(pipeline_flush(pipeline));
        }
    }
    TRY(pass_on(filter));
    return pipeline_finish(pipeline, 0, &filter->profile);
}

Error *stream_filter_unwind_capture(StreamFilter *filter, Input *input) {
    SCOPED(relay_deinit) Relay relay = {filter->output.stream};
    SCOPED(source_destroy_scoped) Source *source = nullptr;
    filter->tally.needs_profile = filter->destination == DESTINATION_GMON;
    filter->pipeline.totals_only = true;
    TRY(error_context(
        sysprof_capture_follow(input, relay.out ? relay_frame : nullptr, &relay, &source), "%s",
        input->name));
    if (relay.out)
        relay_header(&relay, sysprof_capture_reader(source));
    TRY(run_capture(filter, source));
    return filter->destination == DESTINATION_GMON ? save_gmon(filter) : nullptr;
}

Error *stream_filter_copy_capture(StreamFilter *filter, Input *input, bool discards) {
    SCOPED(sysprof_reader_deinit) SysprofReader reader = {};
    TRY(error_context(sysprof_reader_init(&reader, input), "%s", input->name));
    FILE *out = filter->output.stream;
    if (out)
        fwrite(&reader.header, sizeof reader.header, 1, out);
    out = discards ? nullptr : out;
    for (;;) {
        if (!sysprof_reader_is_ready(&reader))
            TRY(pass_on(filter));
        Bytes frame = sysprof_reader_next(&reader);
        if (!frame.size)
            break;
        if (out)
            fwrite(frame.data, 1, frame.size, out);
        input_release(input, input->offset);
    }
    for (Bytes rest; (rest = input_peek(input, 64 * KIB)).size; input_skip(input, rest.size)) {
        if (out)
            fwrite(rest.data, 1, rest.size, out);
    }
    filter->profile = profile_create();
    if (reader.problem)
        profile_add_note(filter->profile, reader.problem, 1);
    return pass_on(filter);
}

Error *stream_filter_session(StreamFilter *filter) {
    Session *session = filter->tally.session;
    Error *error = nullptr;
    for (SessionStep step = {}; !error && !step.ended && !step.signal;)
        error = session_step(session, UINT64_MAX, &step);
    TRY(error_first(error, session_finish(session, &filter->profile)));
    if (filter->destination == DESTINATION_SYSPROF)
        TRY(export_sysprof(filter->profile, nullptr, filter->output.stream));
    return filter->destination == DESTINATION_GMON ? save_gmon(filter) : pass_on(filter);
}
