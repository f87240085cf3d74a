#include "export/speedscope.h"

#include "export/json_stream.h"
#include "export/marks.h"
#include "export/timeline.h"

typedef struct {
    const Profile *profile;
    FILE *out;
    Buffer json;
    Paths paths;
    ThreadSamples threads;
    uint32_t *number_of_function; // its place among the frames, plus one
    U32Vector frames, stack;
    U64Vector weights;
} Writer;

static void writer_deinit(Writer *writer) {
    VECTOR_FREE(&writer->json);
    paths_deinit(&writer->paths);
    thread_samples_deinit(&writer->threads);
    free(writer->number_of_function);
    VECTOR_FREE(&writer->frames);
    VECTOR_FREE(&writer->stack);
    VECTOR_FREE(&writer->weights);
}

static void put_stack(Writer *writer, const Sample *sample) {
    Buffer *json = &writer->json;
    marked_functions_of(writer->profile, &writer->paths, sample, SIZE_MAX, &writer->stack);
    json_separate(json);
    buffer_u8(json, '[');
    for (size_t level = writer->stack.count; level-- > 0;) {
        uint32_t *number = &writer->number_of_function[writer->stack.items[level]];
        if (!*number)
            *number = VECTOR_PUSH(&writer->frames, writer->stack.items[level]) + 1;
        json_append_number(json, *number - 1);
        buffer_u8(json, level ? ',' : ']');
    }
    json_drain(json, writer->out);
}

// Gives the thread's weight.
static uint64_t put_thread(Writer *writer, uint32_t id) {
    const Profile *profile = writer->profile;
    const Thread *thread = &profile->threads.items[id];
    const Process *process = &profile->processes.items[thread->process];
    Buffer *json = &writer->json;
    SCOPED_FREE char *name = process->pid
                                 ? memory_printf("%s (pid %d), %s (tid %d)", process->name,
                                                 process->pid, thread->name, thread->tid)
                                 : memory_copy_string(*process->name ? process->name : "all");
    json_separate(json);
    buffer_text(json, "\n{\"type\":\"sampled\",\"name\":");
    json_append_string(json, name);
    buffer_text(json, profile->recording.unit == UNIT_NANOSECONDS ? ",\"unit\":\"nanoseconds\""
                                                                  : ",\"unit\":\"none\"");
    buffer_text(json, ",\"samples\":[");
    writer->weights.count = 0;
    uint64_t total = 0;
    uint64_t previous = 0;
    for (size_t at = writer->threads.start[id]; at < writer->threads.start[id + 1]; at++) {
        const Sample *sample = &profile->samples.items[writer->threads.samples[at]];
        uint64_t key = pair_key(writer->paths.of_stack[sample->stack], mark_of(sample));
        if (key != previous) {
            put_stack(writer, sample);
            VECTOR_PUSH(&writer->weights, 0);
        }
        previous = key;
        VECTOR_LAST(&writer->weights) += sample->weight;
        total += sample->weight;
    }
    buffer_text(json, "],\"weights\":[");
    VECTOR_FOR_EACH(weight, &writer->weights) {
        json_separate(json);
        json_append_number(json, *weight);
        json_drain(json, writer->out);
    }
    buffer_text(json, "],\"startValue\":0,\"endValue\":");
    json_append_number(json, total);
    buffer_u8(json, '}');
    return total;
}

static void put_frame(Writer *writer, uint32_t id) {
    const Names *names = &writer->profile->names;
    Buffer *json = &writer->json;
    json_separate(json);
    buffer_text(json, "\n{\"name\":");
    json_append_string(json, marked_function_name(writer->profile, id));
    Function function = id < names->functions.count ? names->functions.items[id] : (Function){};
    const char *file = function.file ? names_text(names, function.file)
                                     : writer->profile->modules.items[function.module].path;
    if (*file) {
        buffer_text(json, ",\"file\":");
        json_append_string(json, file);
    }
    if (function.line) {
        buffer_text(json, ",\"line\":");
        json_append_number(json, function.line);
    }
    buffer_u8(json, '}');
    json_drain(json, writer->out);
}

Error *export_speedscope(const Profile *profile, [[maybe_unused]] const ExportOptions *options,
                         FILE *out) {
    SCOPED(writer_deinit) Writer writer = {profile, out};
    paths_init(&writer.paths, profile);
    thread_samples_init(&writer.threads, profile);
    writer.number_of_function = NEW_ARRAY(uint32_t, marked_function_count(profile));
    Buffer *json = &writer.json;
    buffer_text(json, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
                      "\"exporter\":\"spoor " SPOOR_VERSION "\",\"name\":");
    json_append_string(json, profile->recording.target);
    buffer_text(json, ",\"profiles\":[");
    size_t count = 0;
    size_t busiest = 0;
    uint64_t most = 0;
    for (uint32_t id = 0; id < profile->threads.count; id++) {
        if (writer.threads.start[id] == writer.threads.start[id + 1])
            continue;
        uint64_t weight = put_thread(&writer, id);
        busiest = weight > most ? count : busiest;
        most = MAX(most, weight);
        count++;
    }
    buffer_text(json, "],\"activeProfileIndex\":");
    json_append_number(json, busiest);
    buffer_text(json, ",\"shared\":{\"frames\":[");
    VECTOR_FOR_EACH(function, &writer.frames)
        put_frame(&writer, *function);
    buffer_text(json, "]}}\n");
    fwrite(json->items, 1, json->count, out);
    return nullptr;
}
