#include "export/pprof.h"

#include "base/text.h"
#include "export/layout.h"
#include "export/marks.h"
#include "format/gzip.h"
#include "format/pprof.pb-c.h"

// Messages that follow each other merge, and so do gzip members, so both are written in pieces.
// Some readers stop after one member; all but the largest profiles are one.
constexpr size_t MEMBER_SIZE = 64 * MIB;

enum { CONTAINER_ID_LENGTH = 64, LABEL_LIMIT = 7 };

typedef struct {
    Pprof__Label items[LABEL_LIMIT];
    size_t count;
} Labels;

typedef struct {
    const Profile *profile;
    FILE *out;
    Buffer piece, scratch;
    Strings strings;
    size_t strings_written;
    Layout layout;
    Map function_ids; // by function and file
    VECTOR(Pprof__Line) lines;
    VECTOR(Pprof__Line *) line_pointers;
    VECTOR(Labels) labels_of_thread;
    U64Vector locations;
} Writer;

static void writer_deinit(Writer *writer) {
    VECTOR_FREE(&writer->piece);
    VECTOR_FREE(&writer->scratch);
    strings_deinit(&writer->strings);
    layout_deinit(&writer->layout);
    map_deinit(&writer->function_ids);
    VECTOR_FREE(&writer->lines);
    VECTOR_FREE(&writer->line_pointers);
    VECTOR_FREE(&writer->labels_of_thread);
    VECTOR_FREE(&writer->locations);
}

static void flush(Writer *writer) {
    writer->scratch.count = 0;
    gzip_compress(buffer_bytes(&writer->piece), &writer->scratch);
    fwrite(writer->scratch.items, 1, writer->scratch.count, writer->out);
    writer->piece.count = 0;
}

// Adds the fields that are set in `part` to the profile.
static void put(Writer *writer, Pprof__Profile part) {
    if (writer->piece.count >= MEMBER_SIZE)
        flush(writer);
    part.base.descriptor = &pprof__profile__descriptor;
    VECTOR_RESERVE(&writer->piece, pprof__profile__get_packed_size(&part));
    writer->piece.count += pprof__profile__pack(&part, writer->piece.items + writer->piece.count);
}

#define PUT_ONE(writer, field, item)                                                               \
    put(writer, (Pprof__Profile){.n_##field = 1, .field = (typeof(item)[]){item}})

// The index of a string, which is written if it is new. Protobuf strings must be UTF-8.
static int64_t text(Writer *writer, const char *raw) {
    writer->scratch.count = 0;
    text_append_clean(&writer->scratch, raw, "");
    uint32_t id = strings_intern(&writer->strings, buffer_as_string(&writer->scratch));
    for (; writer->strings_written <= id; writer->strings_written++)
        PUT_ONE(writer, string_table,
                (char *)strings_text(&writer->strings, writer->strings_written));
    return id;
}

static void put_description(Writer *writer) {
    const Recording *recording = &writer->profile->recording;
    bool is_time = recording->unit == UNIT_NANOSECONDS;
    Pprof__ValueType count = PPROF__VALUE_TYPE__INIT;
    count.type = text(writer, "samples");
    count.unit = text(writer, "count");
    Pprof__ValueType weight = count;
    weight.type = text(writer, is_time ? recording->wall ? "wall" : "cpu" : recording->event);
    if (!weight.type || weight.type == count.type)
        weight.type = text(writer, "events");
    weight.unit = text(writer, is_time ? "nanoseconds" : "count");
    put(writer, (Pprof__Profile){.n_sample_type = 2,
                                 .sample_type = (Pprof__ValueType *[]){&count, &weight},
                                 .time_nanos = (int64_t)recording->start_clock,
                                 .duration_nanos = (int64_t)recording->duration,
                                 .period_type = &weight,
                                 .period = (int64_t)recording->interval});
    VECTOR_FOR_EACH(note, &writer->profile->notes)
        PUT_ONE(writer, comment, text(writer, note->text));
}

static void put_mapping(Writer *writer, uint32_t id) {
    const LayoutRegion *region = &writer->layout.regions.items[id];
    const Module *module = &writer->profile->modules.items[region->module];
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = id;
    mapping.memory_start = region->start;
    mapping.memory_limit = region->end;
    mapping.file_offset = region->offset;
    mapping.filename = text(writer, module->path);
    mapping.build_id = text(writer, build_id_text(&module->build_id).text);
    mapping.has_functions = mapping.has_filenames = true;
    mapping.has_line_numbers = mapping.has_inline_frames = true;
    PUT_ONE(writer, mapping, &mapping);
}

// pprof takes the first mapping for the program, so that is the busiest one that is no library.
static void put_mappings(Writer *writer) {
    const Profile *profile = writer->profile;
    const Layout *layout = &writer->layout;
    SCOPED_FREE size_t *uses = NEW_ARRAY(size_t, layout->regions.count);
    VECTOR_FOR_EACH(node, &profile->stacks)
        uses[layout->region_of_frame[node->frame]]++;
    uses[0] = 0;
    uint32_t program = 0;
    for (uint32_t id = 1; id < layout->regions.count; id++) {
        const char *path = profile->modules.items[layout->regions.items[id].module].path;
        if (*path == '/' && !strstr(path, ".so") && uses[id] > uses[program])
            program = id;
    }
    if (program)
        put_mapping(writer, program);
    for (uint32_t id = 1; id < layout->regions.count; id++) {
        if (id != program)
            put_mapping(writer, id);
    }
}

// In pprof a line's file is its function's, so a function has a row for each file that it is in.
static uint64_t function_id(Writer *writer, const Call *call) {
    const Names *names = &writer->profile->names;
    Function own = call->function < names->functions.count ? names->functions.items[call->function]
                                                           : (Function){};
    uint32_t file = call->file ? call->file : own.file;
    uint64_t *id = map_at(&writer->function_ids, pair_key(call->function, file));
    if (*id)
        return *id;
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.id = *id = writer->function_ids.count;
    function.name = text(writer, marked_function_name(writer->profile, call->function));
    // Left empty if it is the same, or pprof would strip whatever in the name looks like C++.
    function.system_name = text(writer, names_text(names, own.linkage_name));
    function.filename = text(writer, names_text(names, file));
    function.start_line = file == own.file ? own.line : 0;
    PUT_ONE(writer, function, &function);
    return function.id;
}

static void put_location(Writer *writer, uint64_t id, const Call *calls, size_t depth) {
    VECTOR_EXTEND_TO(&writer->lines, depth);
    VECTOR_EXTEND_TO(&writer->line_pointers, depth);
    for (size_t level = 0; level < depth; level++) {
        Pprof__Line *line = writer->line_pointers.items[level] = &writer->lines.items[level];
        pprof__line__init(line);
        line->function_id = function_id(writer, &calls[level]);
        line->line = calls[level].line;
    }
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = id;
    location.n_line = depth;
    location.line = writer->line_pointers.items;
    if (id < writer->profile->frames.count) {
        location.mapping_id = writer->layout.region_of_frame[id];
        location.address = layout_address(&writer->layout, writer->profile, id);
    }
    PUT_ONE(writer, location, &location);
}

// A location's id is its frame's. Those of marks come after.
static void put_locations(Writer *writer) {
    const Profile *profile = writer->profile;
    for (uint32_t frame = 1; frame < profile->frames.count; frame++) {
        size_t depth;
        const Call *calls = profile_calls(profile, frame, &depth);
        put_location(writer, frame, calls, depth);
    }
    bool used[MARK_COUNT] = {};
    VECTOR_FOR_EACH(sample, &profile->samples)
        used[mark_of(sample)] = true;
    for (Mark mark = MARK_NONE + 1; mark < MARK_COUNT; mark++) {
        if (used[mark])
            put_location(writer, profile->frames.count + mark,
                         &(Call){mark_function(profile, mark)}, 1);
    }
}

// Docker, containerd, CRI-O and podman all name a container's cgroup after its id.
static void find_container_id(const char *cgroup, char id[CONTAINER_ID_LENGTH + 1]) {
    while (*cgroup) {
        size_t length = strspn(cgroup, "0123456789abcdef");
        if (length == CONTAINER_ID_LENGTH)
            memcpy(id, cgroup, length);
        cgroup += MAX(length, 1);
    }
}

static void add_label(Writer *writer, Labels *labels, const char *key, const char *value,
                      int64_t number) {
    if (!*value && !number)
        return;
    Pprof__Label *label = &labels->items[labels->count++];
    pprof__label__init(label);
    label->key = text(writer, key);
    label->str = text(writer, value);
    label->num = number;
}

static Labels *labels_of(Writer *writer, const Sample *sample) {
    Labels *labels = &writer->labels_of_thread.items[sample->thread];
    if (labels->count)
        return labels;
    const Thread *thread = &writer->profile->threads.items[sample->thread];
    const Process *process = profile_process_of(writer->profile, sample);
    char container[CONTAINER_ID_LENGTH + 1] = "";
    find_container_id(process->cgroup, container);
    add_label(writer, labels, "process", process->name, 0);
    add_label(writer, labels, "pid", "", process->pid);
    add_label(writer, labels, "thread", thread->name, 0);
    add_label(writer, labels, "tid", "", thread->tid);
    add_label(writer, labels, "cgroup", process->cgroup, 0);
    add_label(writer, labels, "container_id", container, 0);
    return labels;
}

static void put_sample(Writer *writer, const Sample *total, uint64_t intervals) {
    const Profile *profile = writer->profile;
    U64Vector *locations = &writer->locations;
    locations->count = 0;
    for (uint32_t stack = total->stack; stack; stack = profile->stacks.items[stack].caller) {
        if (!stack_repeats_nameless_kernel(profile, stack))
            VECTOR_PUSH(locations, profile->stacks.items[stack].frame);
    }
    if (mark_of(total))
        VECTOR_PUSH(locations, profile->frames.count + mark_of(total));

    Labels labels = *labels_of(writer, total);
    if (profile->recording.wall)
        add_label(writer, &labels, "state", thread_state_name(total->state), 0);
    Pprof__Label *pointers[LABEL_LIMIT];
    for (size_t index = 0; index < labels.count; index++)
        pointers[index] = &labels.items[index];

    int64_t values[] = {(int64_t)intervals, (int64_t)total->weight};
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_location_id = locations->count;
    sample.location_id = locations->items;
    sample.n_value = COUNT_OF(values);
    sample.value = values;
    sample.n_label = labels.count;
    sample.label = pointers;
    PUT_ONE(writer, sample, &sample);
}

static void put_samples(Writer *writer) {
    const Profile *profile = writer->profile;
    SCOPED_VECTOR VECTOR(Sample) totals = {};
    VECTOR_RESERVE(&totals, profile->threads.count);
    SCOPED(map_deinit) Map index = {};
    VECTOR_FOR_EACH(sample, &profile->samples) {
        uint32_t kind =
            (sample->thread * STATE_COUNT + sample->state) * MARK_COUNT + mark_of(sample);
        uint64_t *number = map_at(&index, pair_key(kind, sample->stack));
        if (*number)
            totals.items[*number - 1].weight += sample->weight;
        else
            *number = VECTOR_PUSH(&totals, *sample) + 1;
    }
    VECTOR_EXTEND_TO(&writer->labels_of_thread, profile->threads.count);
    uint64_t carry = profile->recording.interval / 2;
    VECTOR_FOR_EACH(total, &totals)
        put_sample(writer, total, profile_intervals(profile, total->weight, &carry));
}

Error *export_pprof(const Profile *profile, [[maybe_unused]] const ExportOptions *options,
                    FILE *out) {
    SCOPED(writer_deinit) Writer writer = {profile, out};
    layout_init(&writer.layout, profile);
    put_description(&writer);
    put_mappings(&writer);
    put_locations(&writer);
    put_samples(&writer);
    flush(&writer);
    return nullptr;
}
