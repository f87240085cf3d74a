// Debugging information entries, read through their abbreviations.
#pragma once

#include "symbols/dwarf/file.h"
#include "symbols/dwarf/form.h"

// The attributes that we use.
typedef enum {
    AT_OTHER,
    AT_SIBLING,
    AT_LOW_PC,
    AT_HIGH_PC,
    AT_RANGES,
    AT_NAME,
    AT_LINKAGE_NAME,
    AT_ORIGIN, // the abstract instance or the declaration that this entry completes
    AT_DECL_FILE,
    AT_DECL_LINE,
    AT_CALL_FILE,
    AT_CALL_LINE,
    AT_STMT_LIST,
    AT_COMP_DIR,
    AT_STR_OFFSETS_BASE,
    AT_ADDR_BASE,
    AT_RNGLISTS_BASE,
    AT_RANGES_BASE,
    AT_DWO_NAME,
    AT_DWO_ID,
    ATTRIBUTE_COUNT
} Attribute;

typedef struct {
    uint64_t constant; // of DW_FORM_implicit_const
    uint32_t form;
    uint8_t attribute, size;
} AttributeSpec;

typedef struct {
    uint32_t tag;        // 0 for a code that is not defined
    uint32_t attributes; // a bit for each that it has
    uint32_t first_spec, spec_count;
    int32_t size; // of all values, or -1 if that varies
    bool has_children;
} Abbreviation;

typedef struct {
    Encoding encoding;
    const Abbreviation *by_code;
    size_t count;
    const AttributeSpec *specs;
} Abbreviations;

typedef struct {
    uint32_t attributes;
    Value values[ATTRIBUTE_COUNT]; // only those in `attributes` are set
} Entry;

const Abbreviations *abbreviations_at(DwarfFile *file, uint64_t offset, Encoding encoding);

// Reads an entry's code. Gives null at the end of a list of children, and on damage, which fails
// the cursor. Otherwise entry_read or entry_skip must follow.
static inline const Abbreviation *entry_begin(const Abbreviations *table, Cursor *cursor) {
    uint64_t code = cursor_uleb(cursor);
    if (LIKELY(code < table->count && table->by_code[code].tag))
        return &table->by_code[code];
    if (code)
        cursor_fail(cursor);
    return nullptr;
}

void entry_read(const Abbreviations *table, const Abbreviation *kind, Cursor *cursor, Entry *entry);

static inline void entry_skip(const Abbreviations *table, const Abbreviation *kind,
                              Cursor *cursor) {
    Entry unused;
    if (kind->size >= 0)
        cursor_skip(cursor, (uint64_t)kind->size);
    else
        entry_read(table, kind, cursor, &unused);
}

static inline Value entry_value(const Entry *entry, Attribute attribute) {
    return entry->attributes >> attribute & 1 ? entry->values[attribute] : (Value){};
}
