#include "source/pprof_file.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/gzip.h"
#include "format/mark.h"
#include "object/object.h"
#include "source/pprof_tables.h"
#include "symbols/demangle.h"

constexpr size_t SIZE_LIMIT = 1024 * MIB;
constexpr size_t SAMPLE_LIMIT = 64 * MIB; // of memory, for one

// The module and bias of one of the file's mappings.
typedef struct {
    uint32_t module;
    uint64_t bias;
} Placement;

typedef struct {
    Profile *profile;
    PprofTables tables;
    size_t column;
    uint64_t scale; // from the column's unit to the profile's
    VECTOR(Placement) placements;
    Map placement_of_mapping;
    Map frame_of_location;
    Map processes, threads;
    VECTOR(Call) calls;
    PprofStore scratch;
    uint64_t negative;
} Reader;

static void reader_deinit(Reader *reader) {
    pprof_tables_deinit(&reader->tables);
    VECTOR_FREE(&reader->placements);
    map_deinit(&reader->placement_of_mapping);
    map_deinit(&reader->frame_of_location);
    map_deinit(&reader->processes);
    map_deinit(&reader->threads);
    VECTOR_FREE(&reader->calls);
    arena_deinit(&reader->scratch.arena);
}

static const char *text(const Reader *reader, int64_t index) {
    return pprof_text(&reader->tables, index);
}

// The format has no magic number, so this is whether the start is a run of its fields, and no text.
static bool looks_plain(Bytes start) {
    Cursor cursor = cursor_over(start);
    PprofField field;
    size_t count = 0;
    for (; count < 8 && pprof_next_field(&cursor, &field); count++) {
        bool holds_bytes = field.number <= 6 || field.number == 11;
        if (field.number > PPROF_LAST_FIELD ||
            (field.is_bytes != holds_bytes && field.number != 13))
            return false;
    }
    for (size_t index = 0; index < start.size; index++) {
        if (start.data[index] < '\t')
            return count >= 3;
    }
    return false;
}

bool pprof_file_recognize(Bytes start) {
    return gzip_recognize(start) || looks_plain(start);
}

// 0 unless it is a unit of time.
static uint64_t nanoseconds_in(const char *unit) {
    return !strcmp(unit, "nanoseconds") || !strcmp(unit, "ns")    ? 1
           : !strcmp(unit, "microseconds") || !strcmp(unit, "us") ? MICROSECOND
           : !strcmp(unit, "milliseconds") || !strcmp(unit, "ms") ? MILLISECOND
           : !strcmp(unit, "seconds") || !strcmp(unit, "s")       ? SECOND
                                                                  : 0;
}

static Error *choose_column(Reader *reader, const char *event) {
    const Pprof__Profile *file = reader->tables.profile;
    const char *wanted = event ? event : text(reader, file->default_sample_type);
    SCOPED_VECTOR Buffer known = {};
    for (reader->column = 0; reader->column < file->n_sample_type; reader->column++) {
        const char *name = text(reader, file->sample_type[reader->column]->type);
        if (*wanted && strcmp(name, wanted) == 0)
            return nullptr;
        buffer_text(&known, reader->column ? ", " : "");
        buffer_append(&known, name, strnlen(name, 64));
    }
    reader->column--;
    return event ? error_new("it has no values named %s; give -e one of: %s", event,
                             buffer_as_string(&known))
                 : nullptr;
}

static void describe(Reader *reader) {
    const Pprof__Profile *file = reader->tables.profile;
    const Pprof__ValueType *column = file->sample_type[reader->column];
    uint64_t time_scale = nanoseconds_in(text(reader, column->unit));
    reader->scale = MAX(time_scale, 1);
    // A period is the interval only of the column that it measures.
    const Pprof__ValueType *period = file->period_type;
    uint64_t period_scale = !period || file->period <= 0 ? 0
                            : time_scale ? nanoseconds_in(text(reader, period->unit))
                                         : period->type == column->type;
    const char *event = text(reader, column->type);
    profile_describe(
        reader->profile,
        &(Recording){
            .source = "pprof",
            .event = event,
            .target =
                file->n_mapping ? path_base_name(text(reader, file->mapping[0]->filename)) : "",
            .unit = time_scale ? UNIT_NANOSECONDS : UNIT_EVENTS,
            .wall = strcmp(event, "wall") == 0,
            .interval = period_scale ? MIN(file->period * period_scale, TOTAL_WEIGHT_LIMIT) : 1,
            .start_clock = MAX(file->time_nanos, 0),
            .duration = MAX(file->duration_nanos, 0)});
}

static ModuleKind kind_of(const Pprof__Mapping *mapping, const char *path) {
    bool is_file = *path == '/' || strcmp(path, VDSO_PATH) == 0;
    return text_starts_with(path, "[kernel")                          ? MODULE_KERNEL
           : text_starts_with(path, "[jit")                           ? MODULE_JIT
           : is_file && mapping->memory_limit > mapping->memory_start ? MODULE_FILE
                                                                      : MODULE_UNKNOWN;
}

static Placement placement_of(Reader *reader, uint64_t id) {
    const Pprof__Mapping *mapping = map_get_pointer(&reader->tables.mappings, id);
    if (!mapping)
        return (Placement){};
    uint64_t *number = map_at(&reader->placement_of_mapping, id);
    if (!*number) {
        Module module = {text(reader, mapping->filename),
                         build_id_parse(text(reader, mapping->build_id))};
        module.kind = kind_of(mapping, module.path);
        module.by_offset = module.kind == MODULE_FILE;
        uint64_t bias = module.by_offset ? mapping->memory_start - mapping->file_offset : 0;
        Placement placement = {profile_intern_module(reader->profile, module), bias};
        *number = VECTOR_PUSH(&reader->placements, placement) + 1;
        if (module.kind == MODULE_FILE)
            VECTOR_PUSH(&reader->profile->mappings,
                        (Mapping){1, placement.module, mapping->memory_start, mapping->memory_limit,
                                  mapping->file_offset, bias});
    }
    return reader->placements.items[*number - 1];
}

static void add_call(Reader *reader, const Pprof__Line *line, uint32_t module) {
    const Pprof__Function *theirs = map_get_pointer(&reader->tables.functions, line->function_id);
    const char *symbol = theirs ? text(reader, theirs->system_name) : "";
    const char *name = theirs && *text(reader, theirs->name) ? text(reader, theirs->name) : symbol;
    if (!*name)
        return;
    SCOPED(arena_deinit) Arena texts = {};
    name = symbol_is_mangled(name) ? demangle(&texts, name) : name;
    Names *names = &reader->profile->names;
    Function function = {.name = strings_intern(&names->text, name),
                         .linkage_name =
                             strcmp(name, symbol) ? strings_intern(&names->text, symbol) : 0,
                         .module = module,
                         .file = strings_intern(&names->text, text(reader, theirs->filename)),
                         .line = (uint32_t)theirs->start_line};
    VECTOR_PUSH(&reader->calls, (Call){names_intern_function(names, function), function.file,
                                       (uint32_t)line->line});
}

static StackEnd end_marked_at(const Reader *reader, const Pprof__Location *location) {
    const Pprof__Function *function =
        location->n_line == 1
            ? map_get_pointer(&reader->tables.functions, location->line[0]->function_id)
            : nullptr;
    return end_marked_by(function ? text(reader, function->name) : "");
}

static uint32_t add_frame(Reader *reader, const Pprof__Location *location) {
    Profile *profile = reader->profile;
    Placement placement = placement_of(reader, location->mapping_id);
    reader->calls.count = 0;
    for (size_t index = 0; index < location->n_line; index++)
        add_call(reader, location->line[index], placement.module);
    // Locations can differ in their lines alone.
    uint32_t variant = reader->calls.count ? VARIANT_FIRST_FREE + profile->frames.count : 0;
    uint32_t frame = profile_intern_frame(
        profile, (Frame){location->address - placement.bias, placement.module, variant});
    if (reader->calls.count)
        names_set_frame(&profile->names, frame, reader->calls.items, reader->calls.count);
    return frame;
}

static Error *add_stack(Reader *reader, const Pprof__Sample *theirs, Sample *sample) {
    Profile *profile = reader->profile;
    for (size_t level = theirs->n_location_id; level-- > 0;) {
        uint64_t id = theirs->location_id[level];
        bool is_root = level + 1 == theirs->n_location_id;
        uint32_t frame = map_get(&reader->frame_of_location, id);
        if (!frame || is_root) {
            const Pprof__Location *location = map_get_pointer(&reader->tables.locations, id);
            if (!location)
                return error_new("its location %" PRIu64 " is missing", id);
            if (is_root && (sample->end = end_marked_at(reader, location)) != END_COMPLETE)
                continue;
            frame = frame ? frame : add_frame(reader, location);
            *map_at(&reader->frame_of_location, id) = frame;
        }
        sample->stack = profile_intern_stack(profile, sample->stack, frame);
        uint32_t module = profile->frames.items[frame].module;
        if (is_root && profile->modules.items[module].kind == MODULE_KERNEL)
            sample->end = END_KERNEL_ONLY;
    }
    return nullptr;
}

static void apply_labels(Reader *reader, const Pprof__Sample *theirs, Sample *sample) {
    Process process = {.name = reader->profile->recording.target, .cgroup = ""};
    Thread thread = {};
    for (size_t index = 0; index < theirs->n_label; index++) {
        const char *key = text(reader, theirs->label[index]->key);
        const char *value = text(reader, theirs->label[index]->str);
        int32_t number = (int32_t)(*value ? strtol(value, nullptr, 10) : theirs->label[index]->num);
        if (!strcmp(key, "process") || !strcmp(key, "comm"))
            process.name = value;
        else if (!strcmp(key, "pid"))
            process.pid = number;
        else if (!strcmp(key, "cgroup"))
            process.cgroup = value;
        else if (!strcmp(key, "thread") || !strcmp(key, "thread_name"))
            thread.name = value;
        else if (!strcmp(key, "tid") || !strcmp(key, "thread_id"))
            thread.tid = number;
        for (ThreadState state = 0; !strcmp(key, "state") && state < STATE_COUNT; state++)
            sample->state = strcmp(value, thread_state_name(state)) == 0 ? state : sample->state;
    }
    // Texts stay where they are in the string table, so their addresses tell them apart.
    uint64_t key = hash_pair(hash_pair((uintptr_t)process.name, (uintptr_t)process.cgroup),
                             (uint32_t)process.pid);
    uint64_t *row = map_at(&reader->processes, key);
    thread.process = *row = *row ? *row : profile_add_process(reader->profile, process);
    thread.name = thread.name ? thread.name : process.name;
    row = map_at(&reader->threads,
                 hash_pair((uintptr_t)thread.name, pair_key(thread.process, thread.tid)));
    sample->thread = *row = *row ? *row : profile_add_thread(reader->profile, thread);
}

static Error *add_sample(Reader *reader, Bytes message) {
    if (reader->scratch.arena.total > MIB)
        arena_deinit(&reader->scratch.arena);
    reader->scratch.left = SAMPLE_LIMIT;
    const Pprof__Sample *theirs =
        pprof_unpack(&reader->scratch, &pprof__sample__descriptor, message);
    if (!theirs || theirs->n_value != reader->tables.profile->n_sample_type)
        return error_new("it is malformed");
    int64_t value = theirs->value[reader->column];
    reader->negative += value < 0;
    if (value <= 0)
        return nullptr;
    if ((uint64_t)value >
        (TOTAL_WEIGHT_LIMIT - profile_total_weight(reader->profile)) / reader->scale)
        return error_new("the values so far add up to more than 2^62");
    Sample sample = {.weight = value * reader->scale, .cpu = CPU_UNKNOWN};
    apply_labels(reader, theirs, &sample);
    TRY(add_stack(reader, theirs, &sample));
    profile_add_sample(reader->profile, sample);
    return nullptr;
}

// `damage` is what went wrong in unpacking the rest of `file`, or null.
static Error *read_message(Reader *reader, Bytes file, const Error *damage, const char *event) {
    TRY(pprof_tables_init(&reader->tables, file));
    size_t whole_size = reader->tables.whole_size;
    SCOPED_FREE char *loss =
        damage ? memory_copy_string(error_message(damage))
        : whole_size < file.size
            ? memory_printf("it is cut short or damaged at byte %zu", whole_size)
            : nullptr;
    const Pprof__Profile *tables = reader->tables.profile;
    if (!tables->n_sample_type || !tables->n_string_table)
        return loss ? error_new("%s, before its names", loss)
                    : error_new("it lacks the sample types or strings of a pprof profile");
    if (loss)
        profile_add_note(reader->profile, loss, 1);
    TRY(choose_column(reader, event));
    describe(reader);
    PprofField field;
    for (Cursor cursor = cursor_over(file); pprof_next_field(&cursor, &field);) {
        Error *error =
            field.number == PPROF_SAMPLE_FIELD ? add_sample(reader, field.bytes) : nullptr;
        if (error)
            return error_context(error, "the sample before byte %zu", cursor_offset(&cursor));
    }
    if (reader->negative)
        profile_add_note(reader->profile, "a sample with a negative value was left out",
                         reader->negative);
    return nullptr;
}

Error *pprof_file_read(Input *input, const char *event, Profile *profile) {
    Bytes file;
    TRY(input_peek_rest(input, SIZE_LIMIT, &file));
    SCOPED_VECTOR Buffer plain = {};
    SCOPED(error_free_scoped) Error *damage = nullptr;
    if (gzip_recognize(file)) {
        damage = gzip_decompress(file, SIZE_LIMIT, &plain);
        if (damage && (!plain.count || error_code(damage) == EFBIG))
            return TAKE(damage);
        file = buffer_bytes(&plain);
        if (!looks_plain(bytes_slice(file, 0, MIN(file.size, 64 * KIB))))
            return error_new("it is gzipped, but no pprof profile; unpack any other kind first");
    }
    SCOPED(reader_deinit) Reader reader = {profile};
    return read_message(&reader, file, damage, event);
}
