#include "symbols/dwarf/dwarf.h"

#include <elf.h>

#include "symbols/dwarf/lines.h"
#include "symbols/dwarf/ranges.h"
#include "symbols/dwarf/scopes.h"
#include "symbols/origin.h"

// Room for the last line table that is needed, whose size shows only once it is decompressed.
constexpr size_t LINE_TABLE_ALLOWANCE = 64 * KIB;

struct DwarfReader {
    DwarfContext context;
    DwarfFile *file;
    U64Vector offsets; // of the units that have code
    RangeIndex ranges; // values index `offsets`
    bool knows_all_units;
};

static void find_code_bounds(DwarfContext *context, const Object *object) {
    context->code_start = UINT64_MAX;
    VECTOR_FOR_EACH(section, &object->sections) {
        if (section->flags & SHF_EXECINSTR) {
            context->code_start = MIN(context->code_start, section->address);
            context->code_end = MAX(context->code_end, section->address + section->size);
        }
    }
}

// .debug_aranges spares reading the units that it lists. clang leaves its own out.
static void read_listed_units(DwarfReader *reader) {
    dwarf_section_start(reader->file, DEBUG_ARANGES, UINT64_MAX);
    for (uint64_t start = 0;;) {
        uint8_t offset_size;
        Cursor set = dwarf_contribution(reader->file, DEBUG_ARANGES, start, &offset_size);
        uint16_t version = cursor_u16(&set);
        uint64_t offset = cursor_word(&set, offset_size);
        uint8_t size = cursor_u8(&set);
        if (version != 2 || (size != 4 && size != 8))
            break;
        cursor_skip(&set, 1);
        cursor_skip(&set, (start - cursor_offset(&set)) % (2 * (uint64_t)size));
        size_t unit = VECTOR_PUSH(&reader->offsets, offset);
        while (cursor_left(&set)) {
            uint64_t address = cursor_word(&set, size);
            uint64_t length = cursor_word(&set, size);
            if (dwarf_is_live(&reader->context, address))
                range_index_add(&reader->ranges, address, address + length, unit);
        }
        start = cursor_offset(&set);
    }
    range_index_sort(&reader->ranges);
}

static void read_other_units(DwarfReader *reader) {
    DwarfFile *file = reader->file;
    reader->knows_all_units = true;
    SCOPED(map_deinit) Map listed = {};
    VECTOR_FOR_EACH(range, &reader->ranges)
        *map_at(&listed, reader->offsets.items[range->value]) = true;
    dwarf_load_info(file, UINT64_MAX);
    for (size_t index = 0; index < file->units.count || unit_find_next(file); index++) {
        uint64_t offset = file->units.items[index].offset;
        Unit *unit = map_get(&listed, offset) ? nullptr : unit_holding(file, offset);
        if (unit)
            ranges_add_entry(unit, &unit->root, &reader->ranges,
                             VECTOR_PUSH(&reader->offsets, offset));
    }
    range_index_sort(&reader->ranges);
}

DwarfReader *dwarf_reader_create(const Object *binary, Object *debug_file, Finder *finder) {
    DwarfReader *reader = NEW(DwarfReader);
    reader->context = (DwarfContext){binary, finder};
    reader->file = dwarf_file_create(&reader->context, object_retain(debug_file), false);
    find_code_bounds(&reader->context, debug_file);
    read_listed_units(reader);
    return reader;
}

void dwarf_reader_destroy(DwarfReader *reader) {
    if (!reader)
        return;
    DwarfContext *context = &reader->context;
    VECTOR_FOR_EACH(file, &context->files)
        dwarf_file_destroy(*file);
    VECTOR_FREE(&context->files);
    map_deinit(&context->functions);
    arena_deinit(&context->arena);
    error_free(context->problem);
    VECTOR_FREE(&reader->offsets);
    VECTOR_FREE(&reader->ranges);
    free(reader);
}

static bool find_unit(DwarfReader *reader, uint64_t address, uint64_t *offset) {
    const Range *range = range_index_find(&reader->ranges, address);
    if (!range && !reader->knows_all_units && dwarf_is_live(&reader->context, address)) {
        read_other_units(reader);
        range = range_index_find(&reader->ranges, address);
    }
    // Each unit that had a copy of an inline function may claim the code of the one that the linker
    // kept, which is the first.
    *offset = UINT64_MAX;
    for (const Range *each = range; each && each->start == range->start;
         each = range_index_next(&reader->ranges, each, address))
        *offset = MIN(*offset, reader->offsets.items[each->value]);
    return range;
}

void dwarf_reader_expect(DwarfReader *reader, const RangeIndex *addresses) {
    dwarf_section_start(reader->file, DEBUG_INFO, 0);
    if (!reader->file->sections[DEBUG_INFO].stored.size)
        return;
    bool any = false;
    uint64_t last = 0;
    VECTOR_FOR_EACH(address, addresses) {
        uint64_t offset;
        if (find_unit(reader, address->start, &offset)) {
            any = true;
            last = MAX(last, offset);
        }
    }
    if (!any)
        return;
    uint64_t end = UINT64_MAX;
    VECTOR_FOR_EACH(offset, &reader->offsets)
        end = *offset > last ? MIN(end, *offset) : end;
    dwarf_load_info(reader->file, end);
    // Line tables come in the order of their units.
    const Unit *unit = unit_holding(reader->file, last);
    if (unit)
        dwarf_section_start(reader->file, DEBUG_LINE,
                            entry_value(&unit->root, AT_STMT_LIST).number + LINE_TABLE_ALLOWANCE);
}

void dwarf_reader_find(DwarfReader *reader, uint64_t address, InlineChain *chain) {
    uint64_t offset;
    Unit *unit = find_unit(reader, address, &offset) ? unit_holding(reader->file, offset) : nullptr;
    if (!unit)
        return;
    scopes_find(unit, address, chain);
    if (!chain->count)
        VECTOR_PUSH(chain, (NamedCall){});
    lines_find(unit, address, &chain->items[0]);
}

void dwarf_reader_report(const DwarfReader *reader, Buffer *origin) {
    const DwarfContext *context = &reader->context;
    size_t missing = context->missing_split_files;
    if (missing == 1)
        origin_add(origin, "inlined calls are left out, as %s is missing or of another build",
                   context->first_missing_split_file);
    else if (missing)
        origin_add(origin,
                   "inlined calls are left out, as %s and %zu more .dwo files are missing or of "
                   "another build",
                   context->first_missing_split_file, missing - 1);
    if (context->problem)
        origin_add(origin, "%s", error_message(context->problem));
}
