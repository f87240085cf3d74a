// A compilation unit, and what the values in its entries refer to.
#pragma once

#include "symbols/dwarf/entry.h"

// Where a split unit's share of each section starts in a .dwp file.
typedef struct {
    uint64_t info, abbrev, str_offsets, rnglists;
} UnitShares;

struct Unit {
    DwarfFile *file;
    uint64_t offset;
    Cursor children; // of the root entry; its offsets are those of the section
    Encoding encoding;
    const Abbreviations *abbreviations;
    Entry root;
    uint64_t base_address, str_offsets_base, rnglists_base, split_id;
    Unit *skeleton; // has the addresses and lines; the unit itself unless that is split

    struct UnitScopes *scopes; // once read
};

// Finds the next unit after those in `file->units`, without reading it. False after the last.
bool unit_find_next(DwarfFile *file);
// The unit that holds this offset in .debug_info, or null.
Unit *unit_holding(DwarfFile *file, uint64_t offset);
// Reads the unit of a .dwo or .dwp file that lies at `shares->info`; null if it has no code.
Unit *unit_read_split(DwarfFile *file, const UnitShares *shares, Unit *skeleton);

// A cursor at an entry of the unit.
static inline Cursor unit_cursor(const Unit *unit, uint64_t offset) {
    Cursor cursor = unit->children;
    cursor_seek(&cursor, offset);
    return cursor;
}

// null if the value is absent, empty or no string.
const char *unit_string(const Unit *unit, Value value);
// Returns false if the value is no address.
bool unit_address(const Unit *unit, Value value, uint64_t *address);
// The unit of the entry that the value refers to, or null; `*offset` is where in the section.
Unit *unit_reference(Unit *unit, Value value, uint64_t *offset);
