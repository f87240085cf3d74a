#include "symbols/dwarf/split.h"

#include <dwarf.h>

#include "base/file.h"

typedef struct {
    Unit *skeleton;
    Unit **found;
} Wanted;

static Unit *read_matching(DwarfFile *file, const UnitShares *shares, Unit *skeleton) {
    Unit *unit = unit_read_split(file, shares, skeleton);
    return unit && unit->split_id == skeleton->split_id ? unit : nullptr;
}

static uint64_t word_at(Bytes table, uint64_t index, unsigned size) {
    Cursor cursor = cursor_over(table);
    cursor_seek(&cursor, index * size);
    return cursor_word(&cursor, size);
}

// The index of a package is a hash table from ids to rows, and a row says where each share is.
static Unit *find_in_package(DwarfFile *package, Unit *skeleton) {
    Cursor cursor = dwarf_cursor(package, DEBUG_CU_INDEX, 4);
    uint64_t column_count = cursor_u32(&cursor);
    uint64_t row_count = cursor_u32(&cursor);
    uint64_t slot_count = cursor_u32(&cursor);
    Bytes ids = cursor_array(&cursor, slot_count, 8);
    Bytes rows = cursor_array(&cursor, slot_count, 4);
    Bytes columns = cursor_array(&cursor, column_count, 4);
    Bytes offsets = cursor_array(&cursor, row_count * column_count, 4);
    if (cursor.failed || !slot_count || column_count > 16)
        return nullptr;
    uint64_t id = skeleton->split_id;
    uint64_t row = 0;
    for (uint64_t slot = id, tries = 0; tries < slot_count && dwarf_spend(package, 1); tries++) {
        slot &= slot_count - 1;
        uint64_t listed = word_at(rows, slot, 4);
        if (!listed || word_at(ids, slot, 8) == id) {
            row = listed;
            break;
        }
        slot += id >> 32 | 1;
    }
    if (!row)
        return nullptr;
    uint64_t starts[DW_SECT_RNGLISTS + 1] = {};
    for (uint64_t column = 0; column < column_count; column++) {
        uint64_t section = word_at(columns, column, 4);
        if (section < COUNT_OF(starts))
            starts[section] = word_at(offsets, (row - 1) * column_count + column, 4);
    }
    return read_matching(package,
                         &(UnitShares){starts[DW_SECT_INFO], starts[DW_SECT_ABBREV],
                                       starts[DW_SECT_STR_OFFSETS], starts[DW_SECT_RNGLISTS]},
                         skeleton);
}

static bool is_package(const Object *candidate, [[maybe_unused]] const void *wanted) {
    return section_exists(candidate, ".debug_cu_index");
}

static DwarfFile *package_of(DwarfFile *file) {
    DwarfContext *context = file->context;
    if (!context->package_sought) {
        context->package_sought = true;
        SCOPED_FREE char *name = memory_printf("%s.dwp", path_base_name(context->binary->path));
        Object *object =
            finder_find_named(context->finder, context->binary, name, is_package, nullptr);
        if (!object && file->object != context->binary)
            object = finder_find_named(context->finder, file->object, name, is_package, nullptr);
        context->package = object ? dwarf_file_create(context, object, true) : nullptr;
    }
    return context->package;
}

// Units of types may come before the one that is wanted.
static bool holds_unit(const Object *candidate, const void *argument) {
    const Wanted *wanted = argument;
    if (!section_exists(candidate, ".debug_info.dwo"))
        return false;
    DwarfFile *file = dwarf_file_create(wanted->skeleton->file->context,
                                        object_retain((Object *)candidate), true);
    while (!*wanted->found && unit_find_next(file))
        *wanted->found =
            read_matching(file, &(UnitShares){VECTOR_LAST(&file->units).offset}, wanted->skeleton);
    return *wanted->found;
}

Unit *split_unit_of(Unit *unit) {
    const char *name = unit_string(unit, entry_value(&unit->root, AT_DWO_NAME));
    if (!name)
        return unit;
    DwarfFile *package = package_of(unit->file);
    Unit *found = package ? find_in_package(package, unit) : nullptr;
    if (found)
        return found;
    DwarfContext *context = unit->file->context;
    const char *folder =
        *name == '/' ? nullptr : unit_string(unit, entry_value(&unit->root, AT_COMP_DIR));
    SCOPED_FREE char *path = memory_printf("%s%s%s", folder ?: "", folder ? "/" : "", name);
    object_release(finder_find_named(context->finder, context->binary, path, holds_unit,
                                     &(Wanted){unit, &found}));
    if (found)
        return found;
    if (!context->missing_split_files++)
        context->first_missing_split_file = arena_copy_string(&context->arena, path);
    return unit;
}
