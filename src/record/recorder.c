#include "record/recorder.h"

#include "base/output.h"
#include "profile/series.h"

constexpr uint64_t PROGRESS_INTERVAL = 500 * MILLISECOND;

typedef struct {
    Recorder *recorder;
    Output output;
} File;

struct Recorder {
    RecorderOptions options;
    File *file; // the one being written
    Session *session;
    const RecorderProgress *progress;
};

static void file_destroy(File *file) {
    if (file)
        output_deinit(&file->output);
    free(file);
}
DEFINE_SCOPED(File, file_destroy)

static Error *open_file(Recorder *recorder, File **result) {
    const RecorderOptions *options = &recorder->options;
    SCOPED(file_destroy_scoped) File *file = NEW(File);
    file->recorder = recorder;
    SCOPED_FREE char *path = options->rotate ? series_new_path(options->path) : nullptr;
    TRY(output_open(&file->output, path ? path : options->path));
    *result = TAKE(file);
    return nullptr;
}

Error *recorder_create(const RecorderOptions *options, Recorder **result) {
    SCOPED(recorder_destroy_scoped) Recorder *recorder = NEW(Recorder);
    recorder->options = *options;
    if (options->rotate)
        TRY(output_make_folder(options->path));
    TRY(open_file(recorder, &recorder->file));
    *result = TAKE(recorder);
    return nullptr;
}

void recorder_destroy(Recorder *recorder) {
    if (recorder)
        file_destroy(recorder->file);
    free(recorder);
}

static Error *keep_to_budget(const File *newest) {
    const RecorderOptions *options = &newest->recorder->options;
    return options->keep ? series_trim(options->path, options->keep, newest->output.path) : nullptr;
}

static Error *retire_file(void *context, Profile *profile) {
    SCOPED(file_destroy_scoped) File *file = context;
    profile_destroy(profile);
    return keep_to_budget(file);
}

static Error *write_to_file(Recorder *recorder) {
    TRY(output_publish(&recorder->file->output, OUTPUT_KEEP_OLD));
    Pipeline *pipeline = session_pipeline(recorder->session);
    pipeline_write_to(pipeline, fileno(recorder->file->output.stream));
    return pipeline_flush(pipeline);
}

static Error *rotate(Recorder *recorder) {
    File *ended = recorder->file;
    TRY(open_file(recorder, &recorder->file));
    session_cut(recorder->session, retire_file, ended);
    return write_to_file(recorder);
}

static Error *record(void *context) {
    Recorder *recorder = context;
    Session *session = recorder->session;
    uint64_t period = recorder->options.rotate;
    uint64_t rotation = period ? clock_now() + period : UINT64_MAX;
    TRY(write_to_file(recorder));
    for (;;) {
        SessionStep step;
        TRY(session_step(session, MIN(rotation, clock_now() + PROGRESS_INTERVAL), &step));
        if (step.ended || (step.signal && !session_has_command(session)))
            return nullptr;
        uint64_t now = clock_now();
        if (period && now >= rotation) {
            TRY(rotate(recorder));
            rotation += ((now - rotation) / period + 1) * period;
        }
        recorder->progress->show(recorder->progress->context,
                                 pipeline_profile(session_pipeline(session)));
    }
}

Error *recorder_run(Recorder *recorder, Session *session, const RecorderProgress *progress,
                    Profile **profile) {
    recorder->session = session;
    recorder->progress = progress;
    Error *error = memory_guard(record, recorder);
    error = error_first(error, session_finish(session, profile));
    error = error_first(error, keep_to_budget(recorder->file));
    return error_cure(
        error_context(error, "recording to %s ended early", recorder->file->output.path),
        "the file holds what came before");
}
