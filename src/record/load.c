#include "record/load.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "profile/spoor_file.h"
#include "record/naming.h"
#include "record/ready_chains.h"
#include "source/folded_file.h"
#include "source/pprof_file.h"
#include "source/sysprof/capture.h"

enum { RECOGNIZED_SIZE = 4096 };
// Often enough to keep the namer busy beside us.
#define FLUSH_INTERVAL (10 * MILLISECOND)

typedef struct {
    const char *name;
    // How many bytes tell it; a stream is not made to wait for more than that.
    size_t start_size;
    bool (*recognize)(Bytes start);
    ProfileReader *read;
    FileSourceOpen *open;
} InputFormat;

static Error *read_spoor(Input *input, UNUSED const char *event, Profile *profile) {
    return spoor_file_read(input, profile);
}

// Text comes last, as it has no magic number.
static const InputFormat formats[] = {
    {".spoor", 8, spoor_file_recognize, .read = read_spoor},
    {"Sysprof capture", 4, sysprof_recognize, .open = sysprof_capture_open},
    {"pprof", RECOGNIZED_SIZE, pprof_file_recognize, .read = pprof_file_read},
    {"folded text", RECOGNIZED_SIZE, folded_file_recognize, .read = folded_file_read},
};

static Error *find_format(Input *input, const InputFormat **format) {
    SCOPED_VECTOR Buffer known = {0};
    for (size_t index = 0; index < COUNT_OF(formats); index++) {
        *format = &formats[index];
        if (formats[index].recognize(input_peek(input, formats[index].start_size)))
            return NULL;
        buffer_text(&known, index ? ", " : "");
        buffer_text(&known, formats[index].name);
    }
    if (input->failure)
        return error_system(input->failure, "cannot read %s", input->name);
    return error_new("%s is %s; spoor reads these kinds of profile: %s", input->name,
                     input_peek(input, 1).size ? "of an unknown kind" : "empty",
                     buffer_as_string(&known));
}

static Error *run_source(Source *source, const LoadOptions *options, Profile **profile) {
    SCOPED(pipeline_destroy_scoped) Pipeline *pipeline = NULL;
    TRY(pipeline_create(&options->pipeline, source, &pipeline));
    for (uint64_t next_flush = 0; !source->ended;) {
        TRY(source->ops->poll(source, pipeline_sink(pipeline), -1, 0));
        uint64_t now = clock_now();
        if (now < next_flush || pipeline_is_naming(pipeline))
            continue;
        next_flush = now + FLUSH_INTERVAL;
        TRY(pipeline_flush(pipeline));
        if (options->progress)
            options->progress(options->context, source->progress,
                              &pipeline_profile(pipeline)->health);
    }
    TRY(pipeline_finish(pipeline, 0, profile));
    if (source->ops->add_names) {
        source->ops->add_names(source, *profile);
        ready_chains_judge(*profile);
    }
    return NULL;
}

Error *load_input(Input *input, const LoadOptions *options, Profile **result) {
    const InputFormat *format;
    TRY(find_format(input, &format));
    SCOPED_PROFILE Profile *profile = NULL;
    if (format->open) {
        SCOPED(source_destroy_scoped) Source *source = NULL;
        TRY(format->open(input, options->event, &source));
        TRY(run_source(source, options, &profile));
    } else {
        profile = profile_create();
        TRY(format->read(input, options->event, profile));
        profile_complete_names(profile);
        name_from_files(profile, options->pipeline.finder);
    }
    if (input->failure)
        return error_system(input->failure, "cannot read %s", input->name);
    *result = TAKE(profile);
    return NULL;
}

Error *load_profile(const char *path, const LoadOptions *options, Profile **profile) {
    SCOPED(input_deinit) Input input = {0};
    TRY(input_open(&input, path));
    return load_input(&input, options, profile);
}
