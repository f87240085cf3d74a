#include "symbols/dwarf/function.h"

#include "symbols/demangle.h"
#include "symbols/dwarf/lines.h"

// An inlined call leads to an abstract function, and that to its declaration. More is a cycle.
enum { MAX_HOPS = 8 };

enum {
    DESCRIBING = 1 << AT_NAME | 1 << AT_LINKAGE_NAME | 1 << AT_DECL_FILE | 1 << AT_DECL_LINE,
};

static const DwarfFunction unknown;

// A linkage name that is not mangled, as glibc's __GI_ ones, tells less than the source's name.
static void apply_entry(Unit *unit, const Entry *entry, DwarfFunction *function) {
    const char *name = unit_string(unit, entry_value(entry, AT_NAME));
    const char *linkage_name = unit_string(unit, entry_value(entry, AT_LINKAGE_NAME));
    if (linkage_name && (symbol_is_mangled(linkage_name) || (!name && !function->name))) {
        function->name = demangle(&unit->file->context->arena, linkage_name);
        function->linkage_name = function->name == linkage_name ? nullptr : linkage_name;
    } else if (name && !function->linkage_name) {
        function->name = name;
    }
    if (entry_value(entry, AT_DECL_FILE).form)
        function->file = lines_file(unit, entry_value(entry, AT_DECL_FILE).number);
    if (entry_value(entry, AT_DECL_LINE).form)
        function->line = (uint32_t)entry_value(entry, AT_DECL_LINE).number;
}

static const DwarfFunction *describe(Unit *unit, uint64_t offset, unsigned hops) {
    DwarfContext *context = unit->file->context;
    Cursor cursor = unit_cursor(unit, offset);
    uint64_t key = (uintptr_t)cursor.at;
    const DwarfFunction *known = map_get_pointer(&context->functions, key);
    if (known)
        return known;
    const Abbreviation *kind = entry_begin(unit->abbreviations, &cursor);
    if (!kind || hops > MAX_HOPS)
        return &unknown;
    Entry entry;
    entry_read(unit->abbreviations, kind, &cursor, &entry);
    Unit *origin = unit_reference(unit, entry_value(&entry, AT_ORIGIN), &offset);
    const DwarfFunction *inherited = origin ? describe(origin, offset, hops + 1) : &unknown;
    if (!(entry.attributes & DESCRIBING))
        return inherited;
    DwarfFunction *function = arena_allocate(&context->arena, sizeof *function);
    *function = *inherited;
    apply_entry(unit, &entry, function);
    map_put_pointer(&context->functions, key, function);
    return function;
}

const DwarfFunction *function_describe(Unit *unit, uint64_t offset) {
    return describe(unit, offset, 0);
}
