#include "export/html.h"

#include "base/file.h"
#include "base/output.h"
#include "export/page_samples.h"
#include "report/health.h"
#include "report/info.h"
#include "report/source_text.h"
#include "report/time_bound.h"

#define PAYLOAD_MARK "@profile@"

// The build joins viewer/ into the file VIEWER_PAGE.
static const unsigned char viewer_page[] = {
#embed VIEWER_PAGE suffix(, 0)
};

// For text that is clean already, and keeps its line ends.
static void put_lines(json_object *record, const char *key, const char *lines) {
    json_object_object_add(record, key, memory_checked(json_object_new_string(lines)));
}

static void put_details(json_object *record, const Profile *profile) {
    SCOPED_FREE char *text = nullptr;
    size_t size;
    Screen screen = screen_of(memory_checked(open_memstream(&text, &size)));
    screen.colour = false;
    screen.width = UNLIMITED_WIDTH;
    info_print(&screen, profile, false);
    stream_close(&screen.out);
    put_lines(record, "details", memory_checked(text));
}

static json_object *put_recording(json_object *recordings, const Profile *profile) {
    const Recording *recording = &profile->recording;
    json_object *record = json_append_record(recordings);
    SCOPED_FREE char *summary = health_describe_total(profile);
    SCOPED_FREE char *health = health_describe(profile);
    // The page shows the target apart.
    size_t target_length = *recording->target ? strlen(recording->target) + strlen(": ") : 0;
    json_put_text(record, "target", recording->target);
    json_put_text(record, "summary", summary + target_length);
    json_put_text(record, "health", health);
    json_put_flag(record, "isWorrying", health_is_worrying(profile));
    json_put_flag(record, "isTime", recording->unit == UNIT_NANOSECONDS);
    json_put_flag(record, "hasTimes", recording->duration && samples_have_times(profile));
    json_put_flag(record, "wall", recording->wall);
    json_put_count(record, "interval", recording->interval);
    json_put_count(record, "duration", recording->duration);
    put_details(record, profile);
    json_put_notes(record, "notes", profile);
    return record;
}

static void put_source(json_object *sources, uint32_t id, const SourceText *text) {
    SCOPED_VECTOR Buffer joined = {};
    for (size_t line = 0; line < text->lines.count; line++) {
        buffer_text(&joined, line ? "\n" : "");
        buffer_text(&joined, text->lines.items[line]);
    }
    json_object *source = json_append_record(sources);
    json_put_count(source, "file", id);
    json_put_flag(source, "changed", text->changed);
    put_lines(source, "text", buffer_as_string(&joined));
}

static Error *put_sources(Payload *payload, const Profile *profile, const ExportOptions *options,
                          const U32Vector *files) {
    SCOPED(source_files_destroy_scoped) SourceFiles *reader = nullptr;
    TRY(source_files_create(profile, options->finder, &options->source.maps, &reader));
    json_object *sources = json_put_list(payload->header, "sources");
    SCOPED(error_free_scoped) Error *first_failure = nullptr;
    VECTOR_FOR_EACH(file, files) {
        SCOPED(source_text_deinit) SourceText text = {};
        Error *failure = source_files_read(reader, *file, &text);
        if (!failure) {
            put_source(sources, payload_text(payload, names_text(&profile->names, *file)), &text);
            options->say("embedding %s", text.path);
        }
        first_failure = error_first(first_failure, failure);
    }
    if (first_failure)
        options->say("left out %zu of %zu source files; the first: %s",
                     files->count - json_object_array_length(sources), files->count,
                     error_message(first_failure));
    else if (!files->count)
        options->say("no source to embed, as the profile has no line numbers; build with -g");
    return nullptr;
}

static Error *write_page(Payload *payload, FILE *out) {
    const char *page = (const char *)viewer_page;
    const char *mark = strstr(page, PAYLOAD_MARK);
    fwrite(page, 1, (size_t)(mark - page), out);
    TRY(payload_write(payload, out));
    fputs(mark + strlen(PAYLOAD_MARK), out);
    return nullptr;
}

Error *export_html(const Profile *profile, const ExportOptions *options, FILE *out) {
    SCOPED(payload_deinit) Payload payload;
    payload_init(&payload);
    put_recording(json_put_list(payload.header, "recordings"), profile);
    SCOPED_VECTOR U32Vector files = {};
    page_put_profile(&payload, profile, &files);
    if (options->source.wanted)
        TRY(put_sources(&payload, profile, options, &files));
    return write_page(&payload, out);
}

// How much variance each unit of weight brings: a sample's usual weight, as report/diff.c has it.
static double grain_of(const Diff *diff, DiffSide side) {
    const Profile *profile = diff->profiles[side];
    if (diff->summed[side])
        return (double)profile->recording.interval;
    double squares = 0;
    VECTOR_FOR_EACH(sample, &profile->samples)
        squares += (double)sample->weight * (double)sample->weight;
    return squares / (double)profile_total_weight(profile);
}

Error *export_html_comparison(const Diff *diff, const char *path) {
    SCOPED(payload_deinit) Payload payload;
    payload_init(&payload);
    json_object *recordings = json_put_list(payload.header, "recordings");
    for (DiffSide side = 0; side < DIFF_SIDES; side++) {
        json_object *record = put_recording(recordings, diff->profiles[side]);
        json_object_object_add(record, "grain", json_object_new_double(grain_of(diff, side)));
        json_object_object_add(record, "scale",
                               json_object_new_double(side == DIFF_NEW ? diff->scale : 1));
    }
    page_put_comparison(&payload, diff);
    SCOPED(output_deinit) Output output = {};
    TRY(output_open(&output, path));
    TRY(write_page(&payload, output.stream));
    return output_finish(&output);
}
