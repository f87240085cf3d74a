#include "symbols/dwarf/file.h"

#include "base/file.h"
#include "base/worker.h"

// How many times over a section may be parsed.
enum { BUDGET_FACTOR = 16 };
constexpr size_t WORTH_A_THREAD = 2 * MIB;

static const char *const section_names[DEBUG_SECTION_COUNT] = {
    "info", "abbrev", "line",     "str",     "line_str", "str_offsets",
    "addr", "ranges", "rnglists", "aranges", "cu_index"};

DwarfFile *dwarf_file_create(DwarfContext *context, Object *object, bool is_split) {
    DwarfFile *file = NEW(DwarfFile);
    *file = (DwarfFile){context, object, is_split, .budget = MIB};
    VECTOR_PUSH(&context->files, file);
    return file;
}

void dwarf_file_destroy(DwarfFile *file) {
    for (size_t index = 0; index < DEBUG_SECTION_COUNT; index++)
        section_deinit(&file->sections[index]);
    VECTOR_FREE(&file->units);
    map_deinit(&file->abbreviations);
    map_deinit(&file->line_tables);
    object_release(file->object);
    free(file);
}

void dwarf_note_problem(DwarfContext *context, Error *error) {
    context->problem = error_first(context->problem, error);
}

void dwarf_note_damage(DwarfFile *file) {
    if (!file->context->problem)
        file->context->problem = error_new("some debug data in %s is damaged", file->object->path);
}

bool dwarf_spend(DwarfFile *file, uint64_t bytes) {
    file->budget -= MIN(bytes, file->budget);
    if (!file->budget)
        dwarf_note_damage(file);
    return file->budget;
}

DwarfFile *dwarf_file_supplement(DwarfFile *file) {
    if (file->supplement_sought)
        return file->supplement;
    file->supplement_sought = true;
    BuildId id;
    const char *path = section_supplement_link(file->object, &id);
    if (!path)
        return nullptr;
    Object *object = finder_find_supplement(file->context->finder, file->object, path, &id);
    if (!object) {
        dwarf_note_problem(file->context,
                           error_new("some inlined functions have no names, as the dwz file %s is "
                                     "missing or of another build",
                                     path));
        return nullptr;
    }
    file->supplement = dwarf_file_create(file->context, object, false);
    file->supplement->supplement_sought = true;
    return file->supplement;
}

// What a compiler wrote, unlike a debug file, is soon built again.
static const char *cache_for(const DwarfFile *file) {
    bool is_debug_file = file->object != file->context->binary && !file->is_split;
    return is_debug_file ? finder_section_cache(file->context->finder) : nullptr;
}

Bytes dwarf_section_start(DwarfFile *file, DebugSection section, uint64_t size) {
    SectionData *data = &file->sections[section];
    Error *error = nullptr;
    if (UNLIKELY(!(file->opened >> section & 1))) {
        file->opened |= 1U << section;
        char name[32];
        snprintf(name, sizeof name, ".debug_%s%s", section_names[section],
                 file->is_split && section != DEBUG_CU_INDEX ? ".dwo" : "");
        error = section_open(file->object, name, cache_for(file), data);
        file->budget += BUDGET_FACTOR * data->size;
    }
    if (UNLIKELY(data->stored.size))
        error = section_extend(data, size);
    if (UNLIKELY(error))
        dwarf_note_problem(file->context, error_context(error, "%s", file->object->path));
    return data->bytes;
}

static Error *load_whole(void *data) {
    return section_extend(data, UINT64_MAX);
}

static Error *load_info_beside_others(DwarfFile *file, uint64_t size) {
    static const DebugSection others[] = {DEBUG_LINE, DEBUG_ABBREV, DEBUG_RNGLISTS, DEBUG_RANGES,
                                          DEBUG_STR};
    SCOPED(worker_destroy_scoped) Worker *helper = nullptr;
    TRY(worker_create("spoor-inflate", &helper));
    for (size_t index = 0; index < COUNT_OF(others); index++) {
        dwarf_section_start(file, others[index], 0);
        worker_submit(helper, load_whole, &file->sections[others[index]]);
    }
    Error *error = section_extend(&file->sections[DEBUG_INFO], size);
    return error_first(error, worker_wait(helper));
}

void dwarf_load_info(DwarfFile *file, uint64_t size) {
    size_t loaded = dwarf_section_start(file, DEBUG_INFO, 0).size;
    if (MIN(size, file->sections[DEBUG_INFO].size) > loaded + WORTH_A_THREAD)
        dwarf_note_problem(file->context, error_context(load_info_beside_others(file, size), "%s",
                                                        file->object->path));
    dwarf_section_start(file, DEBUG_INFO, size);
}

Cursor dwarf_cursor(DwarfFile *file, DebugSection section, uint64_t offset) {
    Cursor cursor = cursor_over(dwarf_section_start(file, section, UINT64_MAX));
    cursor_seek(&cursor, offset);
    return cursor;
}

Cursor dwarf_contribution(DwarfFile *file, DebugSection section, uint64_t offset,
                          uint8_t *offset_size) {
    Cursor cursor = cursor_over(dwarf_section_start(file, section, offset + 12));
    cursor_seek(&cursor, offset);
    uint64_t length = cursor_u32(&cursor);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    if (*offset_size == 8)
        length = cursor_u64(&cursor);
    if (cursor.failed)
        return cursor;
    size_t start = cursor_offset(&cursor);
    cursor = cursor_over(
        bytes_slice(dwarf_section_start(file, section, start + length), 0, start + length));
    cursor_seek(&cursor, start);
    return cursor;
}

RangeIndex dwarf_keep_ranges(DwarfContext *context, RangeIndex *ranges) {
    range_index_sort(ranges);
    return (RangeIndex){ARENA_COPY_VECTOR(&context->arena, ranges), ranges->count};
}
