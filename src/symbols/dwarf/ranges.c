#include "symbols/dwarf/ranges.h"

#include <dwarf.h>

typedef struct {
    const Unit *unit;
    RangeIndex *index;
    size_t value;
} Collector;

static void add(const Collector *collector, uint64_t start, uint64_t end) {
    if (dwarf_is_live(collector->unit->file->context, start))
        range_index_add(collector->index, start, end, collector->value);
}

// Up to DWARF 4.
static void read_pairs(const Collector *collector, uint64_t offset) {
    const Unit *unit = collector->unit;
    DwarfFile *file = unit->skeleton->file;
    if (unit != unit->skeleton)
        offset += entry_value(&unit->skeleton->root, AT_RANGES_BASE).number;
    uint8_t size = unit->encoding.address_size;
    uint64_t base = unit->base_address;
    for (Cursor cursor = dwarf_cursor(file, DEBUG_RANGES, offset); dwarf_spend(file, 8);) {
        uint64_t start = cursor_word(&cursor, size);
        uint64_t end = cursor_word(&cursor, size);
        if (cursor.failed || (!start && !end))
            return;
        if (start == UINT64_MAX >> (64 - 8 * size))
            base = end;
        else
            add(collector, base + start, base + end);
    }
}

static uint64_t read_address(const Unit *unit, Cursor *cursor, bool by_index) {
    uint64_t address = 0;
    unit_address(unit, form_read(unit->encoding, by_index ? DW_FORM_addrx : DW_FORM_addr, cursor),
                 &address);
    return address;
}

static void read_list(const Collector *collector, Value list) {
    const Unit *unit = collector->unit;
    uint8_t size = unit->encoding.offset_size;
    uint64_t offset = list.number;
    if (list.form == DW_FORM_rnglistx) {
        Cursor table =
            dwarf_cursor(unit->file, DEBUG_RNGLISTS, unit->rnglists_base + offset * size);
        offset = unit->rnglists_base + cursor_word(&table, size);
        if (table.failed)
            return;
    }
    uint64_t base = unit->base_address;
    for (Cursor cursor = dwarf_cursor(unit->file, DEBUG_RNGLISTS, offset);
         dwarf_spend(unit->file, 3);) {
        uint8_t kind = cursor_u8(&cursor);
        if (kind == DW_RLE_end_of_list || kind > DW_RLE_start_length)
            return;
        if (kind == DW_RLE_offset_pair) {
            uint64_t start = base + cursor_uleb(&cursor);
            add(collector, start, base + cursor_uleb(&cursor));
            continue;
        }
        bool by_index = kind < DW_RLE_offset_pair;
        uint64_t start = read_address(unit, &cursor, by_index);
        if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx)
            base = start;
        else if (kind == DW_RLE_start_length || kind == DW_RLE_startx_length)
            add(collector, start, start + cursor_uleb(&cursor));
        else
            add(collector, start, read_address(unit, &cursor, by_index));
    }
}

void ranges_add_entry(const Unit *unit, const Entry *entry, RangeIndex *index, size_t value) {
    Collector collector = {unit, index, value};
    Value list = entry_value(entry, AT_RANGES);
    Value high = entry_value(entry, AT_HIGH_PC);
    uint64_t start;
    uint64_t end;
    if (list.form && unit->encoding.version >= 5)
        read_list(&collector, list);
    else if (list.form)
        read_pairs(&collector, list.number);
    else if (high.form && unit_address(unit, entry_value(entry, AT_LOW_PC), &start))
        add(&collector, start, unit_address(unit, high, &end) ? end : start + high.number);
}
