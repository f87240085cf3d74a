#include "export/firefox.h"

#include "base/file.h"
#include "export/json_stream.h"
#include "export/marks.h"
#include "export/timeline.h"

// The first grey category is the viewer's default.
typedef enum { CATEGORY_OTHER, CATEGORY_USER, CATEGORY_KERNEL, CATEGORY_JIT } Category;
#define CATEGORY(name, color)                                                                      \
    "{\"name\":\"" name "\",\"color\":\"" color "\",\"subcategories\":[\"Other\"]}"
// clang-format off
#define CATEGORIES                                                                                 \
    "[" CATEGORY("Other", "grey") "," CATEGORY("User", "yellow") ","                               \
        CATEGORY("Kernel", "orange") "," CATEGORY("JIT", "green") "]"
// clang-format on

// Each thread has tables of its own. This is where something is in the current thread's.
typedef struct {
    uint32_t thread; // plus one
    uint32_t row;
} Place;

typedef struct {
    uint32_t prefix; // a row plus one, or 0 for a root
    uint32_t frame;
} StackRow;

typedef struct {
    const Profile *profile;
    FILE *out;
    Buffer json;
    Paths paths;
    ThreadSamples threads;
    Ticker ticker;
    int32_t *pids;
    Place *place_of_function;
    Place *place_of_path[MARK_COUNT];
    uint32_t thread;
    U32Vector frames, climb;
    VECTOR(StackRow) stacks;
    // Each function's quoted location, made once for all threads.
    Strings locations;
    uint32_t *location_of_function;
} Writer;

static void writer_deinit(Writer *writer) {
    VECTOR_FREE(&writer->json);
    paths_deinit(&writer->paths);
    thread_samples_deinit(&writer->threads);
    ticker_deinit(&writer->ticker);
    free(writer->pids);
    free(writer->place_of_function);
    for (Mark mark = 0; mark < MARK_COUNT; mark++)
        free(writer->place_of_path[mark]);
    VECTOR_FREE(&writer->frames);
    VECTOR_FREE(&writer->climb);
    VECTOR_FREE(&writer->stacks);
    strings_deinit(&writer->locations);
    free(writer->location_of_function);
}

static Place add_stack(Writer *writer, uint32_t prefix, uint32_t function) {
    Place *frame = &writer->place_of_function[function];
    if (frame->thread != writer->thread + 1)
        *frame = (Place){writer->thread + 1, VECTOR_PUSH(&writer->frames, function)};
    return (Place){frame->thread, VECTOR_PUSH(&writer->stacks, (StackRow){prefix, frame->row})};
}

static uint32_t stack_row(Writer *writer, const Sample *sample) {
    const PathNode *nodes = writer->paths.nodes.items;
    Mark mark = mark_of(sample);
    Place *places = writer->place_of_path[mark];
    uint32_t path = writer->paths.of_stack[sample->stack];
    for (; path && places[path].thread != writer->thread + 1; path = nodes[path].caller)
        VECTOR_PUSH(&writer->climb, path);
    // The empty path's place is that of the mark.
    if (!path && mark && places[0].thread != writer->thread + 1)
        places[0] = add_stack(writer, 0, mark_function(writer->profile, mark));
    while (writer->climb.count) {
        uint32_t prefix = path || mark ? places[path].row + 1 : 0;
        path = writer->climb.items[--writer->climb.count];
        places[path] = add_stack(writer, prefix, nodes[path].function);
    }
    return places[path].row;
}

static void put_samples(Writer *writer) {
    Buffer *json = &writer->json;
    const uint32_t *start = &writer->threads.start[writer->thread];
    buffer_text(json, ",\n\"samples\":{\"schema\":{\"stack\":0,\"time\":1,\"responsiveness\":2},"
                      "\"data\":[");
    for (size_t at = start[0]; at < start[1]; at++) {
        const Sample *sample = &writer->profile->samples.items[writer->threads.samples[at]];
        for (uint64_t left = ticker_count(&writer->ticker, sample); left-- > 0;) {
            json_separate(json);
            buffer_u8(json, '[');
            json_append_number(json, stack_row(writer, sample));
            buffer_u8(json, ',');
            json_append_milliseconds(json, ticker_time(&writer->ticker, sample, left));
            buffer_text(json, ",0]");
            json_drain(json, writer->out);
        }
    }
    buffer_text(json, "]}");
}

static void put_stacks(Writer *writer) {
    Buffer *json = &writer->json;
    buffer_text(json, ",\n\"stackTable\":{\"schema\":{\"prefix\":0,\"frame\":1},\"data\":[");
    VECTOR_FOR_EACH(stack, &writer->stacks) {
        json_separate(json);
        buffer_u8(json, '[');
        if (stack->prefix)
            json_append_number(json, stack->prefix - 1);
        else
            buffer_text(json, "null");
        buffer_u8(json, ',');
        json_append_number(json, stack->frame);
        buffer_u8(json, ']');
        json_drain(json, writer->out);
    }
    buffer_text(json, "]}");
}

static Category category_of(const Profile *profile, uint32_t function) {
    ModuleKind kind = marked_function_module(profile, function)->kind;
    return function >= profile->names.functions.count ? CATEGORY_OTHER
           : kind == MODULE_KERNEL                    ? CATEGORY_KERNEL
           : kind == MODULE_JIT                       ? CATEGORY_JIT
                                                      : CATEGORY_USER;
}

// The viewer parses a location. "NAME (in LIBRARY)" is the one form that keeps any name whole.
static const char *location_of(Writer *writer, uint32_t function) {
    uint32_t *id = &writer->location_of_function[function];
    if (*id)
        return strings_text(&writer->locations, *id);
    const char *name = marked_function_name(writer->profile, function);
    const char *path = marked_function_module(writer->profile, function)->path;
    SCOPED_FREE char *library = memory_copy_string(*path ? path_base_name(path) : "[unknown]");
    for (char *at = library; (at = strpbrk(at, "()"));)
        *at = *at == '(' ? '[' : ']';
    // What begins with 0x would be taken for an address to look up.
    SCOPED_FREE char *location =
        memory_printf("%s%s (in %s)", strncmp(name, "0x", 2) == 0 ? " " : "", name, library);
    SCOPED_VECTOR Buffer quoted = {};
    json_append_string(&quoted,
                       function < writer->profile->names.functions.count ? location : name);
    *id = strings_intern(&writer->locations, buffer_as_string(&quoted));
    return strings_text(&writer->locations, *id);
}

static void put_frames(Writer *writer) {
    Buffer *json = &writer->json;
    buffer_text(json, ",\n\"frameTable\":{\"schema\":{\"location\":0,\"relevantForJS\":1,"
                      "\"innerWindowID\":2,\"implementation\":3,\"optimizations\":4,\"line\":5,"
                      "\"column\":6,\"category\":7,\"subcategory\":8},\"data\":[");
    for (size_t row = 0; row < writer->frames.count; row++) {
        buffer_text(json, row ? ",[" : "[");
        json_append_number(json, row);
        buffer_text(json, ",false,0,null,null,null,null,");
        json_append_number(json, category_of(writer->profile, writer->frames.items[row]));
        buffer_text(json, ",0]");
        json_drain(json, writer->out);
    }
    buffer_text(json, "]},\n\"stringTable\":[");
    VECTOR_FOR_EACH(function, &writer->frames) {
        json_separate(json);
        buffer_text(json, location_of(writer, *function));
        json_drain(json, writer->out);
    }
    buffer_u8(json, ']');
}

static void put_thread(Writer *writer) {
    const Thread *thread = &writer->profile->threads.items[writer->thread];
    const Process *process = &writer->profile->processes.items[thread->process];
    uint32_t pid = writer->pids[thread->process];
    Buffer *json = &writer->json;
    json_separate(json);
    buffer_text(json, "\n{\"name\":");
    json_append_string(json, *thread->name ? thread->name : "thread");
    buffer_text(json, ",\"processName\":");
    json_append_string(json, process->name);
    buffer_text(json, ",\"pid\":");
    json_append_number(json, pid);
    buffer_text(json, ",\"tid\":");
    json_append_number(json, thread->tid == process->pid ? pid : (uint32_t)thread->tid);
    buffer_text(json, ",\"processType\":\"default\",\"registerTime\":0,\"unregisterTime\":null,"
                      "\"markers\":{\"schema\":{\"name\":0,\"startTime\":1,\"endTime\":2,"
                      "\"phase\":3,\"category\":4,\"data\":5},\"data\":[]}");
    writer->frames.count = writer->stacks.count = 0;
    put_samples(writer);
    put_stacks(writer);
    put_frames(writer);
    buffer_u8(json, '}');
}

Error *export_firefox(const Profile *profile, [[maybe_unused]] const ExportOptions *options,
                      FILE *out) {
    SCOPED(writer_deinit) Writer writer = {profile, out, .pids = distinct_pids(profile)};
    paths_init(&writer.paths, profile);
    thread_samples_init(&writer.threads, profile);
    ticker_init(&writer.ticker, profile);
    writer.place_of_function = NEW_ARRAY(Place, marked_function_count(profile));
    writer.location_of_function = NEW_ARRAY(uint32_t, marked_function_count(profile));
    for (Mark mark = 0; mark < MARK_COUNT; mark++)
        writer.place_of_path[mark] = NEW_ARRAY(Place, writer.paths.nodes.count);

    Buffer *json = &writer.json;
    buffer_text(json, "{\"meta\":{\"version\":24,\"interval\":");
    json_append_milliseconds(json, MAX(writer.ticker.spacing, 1000));
    buffer_text(json, ",\"startTime\":");
    json_append_milliseconds(json, profile->recording.start_clock);
    buffer_text(json, ",\"product\":");
    json_append_string(json, *profile->recording.target ? profile->recording.target : "spoor");
    buffer_text(json, ",\"shutdownTime\":null,\"presymbolicated\":true,\"stackwalk\":1,"
                      "\"processType\":0,\"debug\":0,\"gcpoison\":0,\"asyncstack\":0,"
                      "\"markerSchema\":[],\"categories\":" CATEGORIES "},"
                      "\"libs\":[],\"processes\":[],\"pausedRanges\":[],\"threads\":[");
    for (; writer.thread < profile->threads.count; writer.thread++) {
        if (writer.threads.start[writer.thread] < writer.threads.start[writer.thread + 1])
            put_thread(&writer);
    }
    buffer_text(json, "]}\n");
    fwrite(json->items, 1, json->count, out);
    return nullptr;
}
