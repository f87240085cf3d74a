#include "symbols/dwarf/unit.h"

#include <dwarf.h>

// Returns false for a unit that describes no code, or that cannot be read.
static bool read_header(Unit *unit, uint64_t *abbreviations) {
    Encoding *encoding = &unit->encoding;
    Cursor *cursor = &unit->children;
    *cursor = dwarf_contribution(unit->file, DEBUG_INFO, unit->offset, &encoding->offset_size);
    encoding->version = cursor_u16(cursor);
    uint8_t type = DW_UT_compile;
    if (encoding->version >= 5) {
        type = cursor_u8(cursor);
        encoding->address_size = cursor_u8(cursor);
    }
    *abbreviations = cursor_word(cursor, encoding->offset_size);
    if (encoding->version < 5)
        encoding->address_size = cursor_u8(cursor);
    if (type == DW_UT_skeleton || type == DW_UT_split_compile)
        unit->split_id = cursor_u64(cursor);
    if (encoding->version < 2 || encoding->version > 5 ||
        (encoding->address_size != 4 && encoding->address_size != 8))
        cursor_fail(cursor);
    return !cursor->failed && type != DW_UT_type && type != DW_UT_split_type;
}

static Unit *read_unit(DwarfFile *file, const UnitShares *shares) {
    Unit unit = {file, shares->info};
    uint64_t abbreviations;
    const Abbreviation *root = nullptr;
    if (read_header(&unit, &abbreviations)) {
        unit.abbreviations = abbreviations_at(file, shares->abbrev + abbreviations, unit.encoding);
        root = entry_begin(unit.abbreviations, &unit.children);
    }
    if (root)
        entry_read(unit.abbreviations, root, &unit.children, &unit.root);
    if (unit.children.failed)
        dwarf_note_damage(file);
    if (!root || unit.children.failed)
        return nullptr;
    Unit *kept = arena_allocate(&file->context->arena, sizeof *kept);
    *kept = unit;
    kept->skeleton = kept;
    kept->split_id |= entry_value(&unit.root, AT_DWO_ID).number;
    kept->str_offsets_base = entry_value(&unit.root, AT_STR_OFFSETS_BASE).number;
    kept->rnglists_base = entry_value(&unit.root, AT_RNGLISTS_BASE).number;
    unit_address(kept, entry_value(&unit.root, AT_LOW_PC), &kept->base_address);
    return kept;
}

Unit *unit_read_split(DwarfFile *file, const UnitShares *shares, Unit *skeleton) {
    Unit *unit = read_unit(file, shares);
    if (!unit)
        return nullptr;
    // Its tables start right after their headers, which DWARF 4's extension did without.
    uint64_t length_size = unit->encoding.offset_size == 8 ? 12 : 4;
    unit->str_offsets_base =
        shares->str_offsets + (unit->encoding.version >= 5 ? length_size + 4 : 0);
    unit->rnglists_base = shares->rnglists + length_size + 8;
    unit->base_address = skeleton->base_address;
    unit->skeleton = skeleton;
    return unit;
}

bool unit_find_next(DwarfFile *file) {
    uint64_t offset = file->units.count ? VECTOR_LAST(&file->units).end : 0;
    uint8_t offset_size;
    Cursor cursor = dwarf_contribution(file, DEBUG_INFO, offset, &offset_size);
    if (cursor.failed || !cursor_left(&cursor)) {
        if (cursor.failed && offset < file->sections[DEBUG_INFO].size)
            dwarf_note_damage(file);
        return false;
    }
    VECTOR_PUSH(&file->units, (UnitPlace){offset, cursor_offset(&cursor) + cursor_left(&cursor)});
    return true;
}

Unit *unit_holding(DwarfFile *file, uint64_t offset) {
    while (!file->units.count || VECTOR_LAST(&file->units).end <= offset) {
        if (!unit_find_next(file))
            return nullptr;
    }
    UnitPlace *place =
        &file->units.items[COUNT_AT_MOST(file->units.items, file->units.count, offset, offset) - 1];
    if (!place->is_read)
        place->unit = read_unit(file, &(UnitShares){place->offset});
    place->is_read = true;
    return place->unit;
}

static const char *string_at(DwarfFile *file, DebugSection section, uint64_t offset) {
    if (!file)
        return "";
    Cursor cursor = dwarf_cursor(file, section, offset);
    return cursor_string(&cursor);
}

static const char *find_string(const Unit *unit, Value value) {
    // clang-format off
    switch (value.form) {
    case DW_FORM_string:
        return (const char *)(uintptr_t)value.number;
    case DW_FORM_strp:
        return string_at(unit->file, DEBUG_STR, value.number);
    case DW_FORM_line_strp:
        return string_at(unit->file, DEBUG_LINE_STR, value.number);
    case DW_FORM_strp_sup: case DW_FORM_GNU_strp_alt:
        return string_at(dwarf_file_supplement(unit->file), DEBUG_STR, value.number);
    case DW_FORM_strx: case DW_FORM_strx1: case DW_FORM_strx2: case DW_FORM_strx3:
    case DW_FORM_strx4: case DW_FORM_GNU_str_index:
        break;
    default:
        return "";
    }
    // clang-format on
    uint8_t size = unit->encoding.offset_size;
    Cursor table =
        dwarf_cursor(unit->file, DEBUG_STR_OFFSETS, unit->str_offsets_base + value.number * size);
    uint64_t offset = cursor_word(&table, size);
    return table.failed ? "" : string_at(unit->file, DEBUG_STR, offset);
}

const char *unit_string(const Unit *unit, Value value) {
    const char *text = find_string(unit, value);
    return *text ? text : nullptr;
}

bool unit_address(const Unit *unit, Value value, uint64_t *address) {
    // clang-format off
    switch (value.form) {
    case DW_FORM_addr:
        *address = value.number;
        return true;
    case DW_FORM_addrx: case DW_FORM_addrx1: case DW_FORM_addrx2: case DW_FORM_addrx3:
    case DW_FORM_addrx4: case DW_FORM_GNU_addr_index:
        break;
    default:
        return false;
    }
    // clang-format on
    uint8_t size = unit->encoding.address_size;
    uint64_t base = entry_value(&unit->skeleton->root, AT_ADDR_BASE).number;
    Cursor table = dwarf_cursor(unit->skeleton->file, DEBUG_ADDR, base + value.number * size);
    *address = cursor_word(&table, size);
    return true;
}

Unit *unit_reference(Unit *unit, Value value, uint64_t *offset) {
    *offset = value.number;
    // clang-format off
    switch (value.form) {
    case DW_FORM_ref1: case DW_FORM_ref2: case DW_FORM_ref4: case DW_FORM_ref8:
    case DW_FORM_ref_udata:
        *offset += unit->offset;
        return unit;
    case DW_FORM_ref_addr:
        return unit->file->is_split ? nullptr : unit_holding(unit->file, *offset);
    case DW_FORM_ref_sup4: case DW_FORM_ref_sup8: case DW_FORM_GNU_ref_alt:
        return dwarf_file_supplement(unit->file) ? unit_holding(unit->file->supplement, *offset)
                                                 : nullptr;
    default:
        return nullptr;
    }
    // clang-format on
}
