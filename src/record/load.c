#include "record/load.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "profile/merge.h"
#include "profile/series.h"
#include "profile/spoor_file.h"
#include "record/naming.h"
#include "record/ready_chains.h"
#include "source/folded_file.h"
#include "source/perf_data/perf_data_source.h"
#include "source/pprof_file.h"
#include "source/sysprof/capture.h"

enum { RECOGNIZED_SIZE = 4096 };
// Often enough to keep the namer busy beside us.
constexpr uint64_t FLUSH_INTERVAL = 10 * MILLISECOND;

typedef struct {
    const char *name;
    // How many bytes tell it; a stream is not made to wait for more than that.
    size_t start_size;
    bool (*recognize)(Bytes start);
    ProfileReader *read;
    FileSourceOpen *open;
} InputFormat;

static Error *read_spoor(Input *input, [[maybe_unused]] const char *event, Profile *profile) {
    return spoor_file_read(input, profile);
}

// Text comes last, as it has no magic number.
static const InputFormat formats[] = {
    {".spoor", 8, spoor_file_recognize, .read = read_spoor},
    {"perf.data", 8, perf_data_recognize, .open = perf_data_open},
    {"Sysprof capture", 4, sysprof_recognize, .open = sysprof_capture_open},
    {"pprof", RECOGNIZED_SIZE, pprof_file_recognize, .read = pprof_file_read},
    {"folded text", RECOGNIZED_SIZE, folded_file_recognize, .read = folded_file_read},
};

static Error *find_format(Input *input, const InputFormat **format) {
    SCOPED_VECTOR Buffer known = {};
    for (size_t index = 0; index < COUNT_OF(formats); index++) {
        *format = &formats[index];
        if (formats[index].recognize(input_peek(input, formats[index].start_size)))
            return nullptr;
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
    SCOPED(pipeline_destroy_scoped) Pipeline *pipeline = nullptr;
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
    return nullptr;
}

Error *load_input(Input *input, const LoadOptions *options, Profile **result) {
    const InputFormat *format;
    TRY(find_format(input, &format));
    SCOPED_PROFILE Profile *profile = nullptr;
    if (format->open) {
        SCOPED(source_destroy_scoped) Source *source = nullptr;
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
    return nullptr;
}

static Error *load_file(const char *path, const LoadOptions *options, Profile **profile) {
    SCOPED(input_deinit) Input input = {};
    TRY(input_open(&input, path));
    return load_input(&input, options, profile);
}

// A file is named just before it begins, and ends as the next one begins.
static bool may_be_in_range(const Series *series, size_t index, const LoadOptions *options) {
    const SeriesFile *files = series->files.items;
    return (!options->until_clock || files[index].start_clock <= options->until_clock) &&
           (index + 1 == series->files.count ||
            files[index + 1].start_clock + SECOND >= options->since_clock);
}

static Error *add_file(const char *path, Merger *merger) {
    SCOPED(input_deinit) Input input = {};
    SCOPED_PROFILE Profile *part = profile_create();
    Error *error = input_open(&input, path);
    error = error ? error : spoor_file_read(&input, part);
    if (!error)
        return error_context(merger_add(merger, part), "%s", path);
    // A recorder may be at work here, removing the oldest file and starting the newest.
    if (error_code(error) != ENOENT && (error_code(error) || input.mapped.size))
        return error;
    error_free(error);
    return nullptr;
}

static Error *load_series(const char *folder, const LoadOptions *options, Profile **profile) {
    SCOPED(series_deinit) Series series = {};
    TRY(series_list(folder, &series));
    if (!series.files.count)
        return error_new("%s is a folder, but not one of `spoor record --rotate` or `perf record "
                         "--threads`; name a file in it",
                         folder);
    SCOPED(merger_deinit) Merger merger = {};
    merger_init(&merger);
    for (size_t index = 0; index < series.files.count; index++) {
        // The last one serves to describe a range that has none.
        bool is_only_one = !merger.parts && index + 1 == series.files.count;
        if (is_only_one || may_be_in_range(&series, index, options))
            TRY(add_file(series.files.items[index].path, &merger));
    }
    name_from_files(merger.profile, options->pipeline.finder);
    *profile = TAKE(merger.profile);
    return nullptr;
}

Error *load_profile(const char *path, const LoadOptions *options, Profile **profile) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return load_file(path, options, profile);
    SCOPED_FREE char *perf_data = memory_printf("%s/data", path);
    if (stat(perf_data, &status) == 0 && S_ISREG(status.st_mode))
        return load_file(perf_data, options, profile);
    return load_series(path, options, profile);
}
