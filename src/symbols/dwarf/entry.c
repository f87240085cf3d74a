#include "symbols/dwarf/entry.h"

#include <dwarf.h>

// Compilers number abbreviations densely, and give each a dozen or two attributes.
enum { MAX_CODE = 1 << 20, MAX_ATTRIBUTES = 256 };

typedef VECTOR(AttributeSpec) AttributeSpecs;

static Attribute attribute_of(uint64_t name) {
    // clang-format off
    switch (name) {
    case DW_AT_sibling: return AT_SIBLING;
    case DW_AT_low_pc: return AT_LOW_PC;
    case DW_AT_high_pc: return AT_HIGH_PC;
    case DW_AT_ranges: return AT_RANGES;
    case DW_AT_name: return AT_NAME;
    case DW_AT_linkage_name: case DW_AT_MIPS_linkage_name: return AT_LINKAGE_NAME;
    case DW_AT_abstract_origin: case DW_AT_specification: return AT_ORIGIN;
    case DW_AT_decl_file: return AT_DECL_FILE;
    case DW_AT_decl_line: return AT_DECL_LINE;
    case DW_AT_call_file: return AT_CALL_FILE;
    case DW_AT_call_line: return AT_CALL_LINE;
    case DW_AT_stmt_list: return AT_STMT_LIST;
    case DW_AT_comp_dir: return AT_COMP_DIR;
    case DW_AT_str_offsets_base: return AT_STR_OFFSETS_BASE;
    case DW_AT_addr_base: case DW_AT_GNU_addr_base: return AT_ADDR_BASE;
    case DW_AT_rnglists_base: return AT_RNGLISTS_BASE;
    case DW_AT_GNU_ranges_base: return AT_RANGES_BASE;
    case DW_AT_dwo_name: case DW_AT_GNU_dwo_name: return AT_DWO_NAME;
    case DW_AT_GNU_dwo_id: return AT_DWO_ID;
    default: return AT_OTHER;
    }
    // clang-format on
}

static Abbreviation read_abbreviation(Cursor *cursor, Encoding encoding, AttributeSpecs *specs) {
    Abbreviation kind = {(uint32_t)cursor_uleb(cursor), .first_spec = (uint32_t)specs->count};
    kind.has_children = cursor_u8(cursor);
    for (;; kind.spec_count++) {
        uint64_t name = cursor_uleb(cursor);
        uint32_t form = (uint32_t)cursor_uleb(cursor);
        if (kind.spec_count > MAX_ATTRIBUTES)
            cursor_fail(cursor);
        if ((!name && !form) || cursor->failed)
            return kind;
        AttributeSpec spec = {form == DW_FORM_implicit_const ? (uint64_t)cursor_sleb(cursor) : 0,
                              form, attribute_of(name), form_size(encoding, form)};
        VECTOR_PUSH(specs, spec);
        kind.attributes |= 1U << spec.attribute;
        kind.size = kind.size < 0 || spec.size == FORM_SIZE_VARIES ? -1 : kind.size + spec.size;
    }
}

const Abbreviations *abbreviations_at(DwarfFile *file, uint64_t offset, Encoding encoding) {
    uint64_t key =
        offset << 16 | encoding.version << 8 | encoding.address_size << 4 | encoding.offset_size;
    Abbreviations *table = map_get_pointer(&file->abbreviations, key);
    if (table)
        return table;
    SCOPED_VECTOR VECTOR(Abbreviation) kinds = {};
    SCOPED_VECTOR AttributeSpecs specs = {};
    Cursor cursor = dwarf_cursor(file, DEBUG_ABBREV, offset);
    for (uint64_t code; (code = cursor_uleb(&cursor)) && code < MAX_CODE;) {
        Abbreviation kind = read_abbreviation(&cursor, encoding, &specs);
        size_t added = code < kinds.count ? 1 : code + 1 - kinds.count;
        if (cursor.failed || !dwarf_spend(file, 4 * (added + kind.spec_count)))
            break;
        VECTOR_EXTEND_TO(&kinds, code + 1);
        kinds.items[code] = kind;
    }
    Arena *arena = &file->context->arena;
    table = arena_allocate(arena, sizeof *table);
    *table = (Abbreviations){encoding, ARENA_COPY_VECTOR(arena, &kinds), kinds.count,
                             ARENA_COPY_VECTOR(arena, &specs)};
    map_put_pointer(&file->abbreviations, key, table);
    return table;
}

void entry_read(const Abbreviations *table, const Abbreviation *kind, Cursor *cursor,
                Entry *entry) {
    entry->attributes = kind->attributes;
    for (size_t index = 0; index < kind->spec_count; index++) {
        const AttributeSpec *spec = &table->specs[kind->first_spec + index];
        entry->values[spec->attribute] =
            spec->size == FORM_SIZE_VARIES
                ? form_read(table->encoding, spec->form, cursor)
                : (Value){form_read_fixed(cursor, spec->size) | spec->constant, spec->form};
    }
}
