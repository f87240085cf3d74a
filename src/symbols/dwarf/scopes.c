#include "symbols/dwarf/scopes.h"

#include <dwarf.h>

#include "symbols/dwarf/function.h"
#include "symbols/dwarf/lines.h"
#include "symbols/dwarf/ranges.h"
#include "symbols/dwarf/split.h"

constexpr uint32_t NO_SCOPE = UINT32_MAX;

// A function's own body, which is scope 0, or a call inlined in it.
typedef struct {
    uint64_t offset;
    const DwarfFunction *function; // once it is needed
    uint32_t parent, depth;
    uint32_t call_file, call_line;
} Scope;

typedef struct {
    Scope *scopes;
    RangeIndex ranges;
} Body;

typedef struct {
    uint64_t offset;
    const Body *body; // once it is needed
} FunctionPlace;

struct UnitScopes {
    Unit *unit; // with the entries
    FunctionPlace *functions;
    RangeIndex ranges;
    bool is_indexed, is_complete;
};

// Moves past an entry's children if it says where they end, as gcc's do.
static bool jump_over_children(Unit *unit, const Entry *entry, Cursor *cursor) {
    uint64_t offset;
    if (unit_reference(unit, entry_value(entry, AT_SIBLING), &offset) != unit ||
        offset <= cursor_offset(cursor))
        return false;
    cursor_seek(cursor, offset);
    return true;
}

static bool can_jump(const Abbreviation *kind) {
    return kind->has_children && kind->attributes >> AT_SIBLING & 1;
}

static bool has_code(const Abbreviation *kind) {
    return kind->attributes & (1 << AT_HIGH_PC | 1 << AT_RANGES);
}

// Few functions are nested in types or in other functions, so the first pass does not look there.
static void index_functions(struct UnitScopes *scopes) {
    Unit *unit = scopes->unit;
    bool may_jump = !scopes->is_indexed;
    scopes->is_indexed = scopes->is_complete = true;
    SCOPED_VECTOR VECTOR(FunctionPlace) functions = {};
    SCOPED_VECTOR RangeIndex ranges = {};
    Cursor cursor = unit->children;
    if (!dwarf_spend(unit->file, cursor_left(&cursor)))
        return;
    while (cursor_left(&cursor)) {
        uint64_t offset = cursor_offset(&cursor);
        const Abbreviation *kind = entry_begin(unit->abbreviations, &cursor);
        if (!kind)
            continue;
        bool is_function = kind->tag == DW_TAG_subprogram && has_code(kind);
        bool jumps = may_jump && can_jump(kind) && kind->tag != DW_TAG_namespace;
        if (!is_function && !jumps) {
            entry_skip(unit->abbreviations, kind, &cursor);
            continue;
        }
        Entry entry;
        entry_read(unit->abbreviations, kind, &cursor, &entry);
        if (is_function)
            ranges_add_entry(unit, &entry, &ranges,
                             VECTOR_PUSH(&functions, (FunctionPlace){offset}));
        if (jumps && jump_over_children(unit, &entry, &cursor))
            scopes->is_complete = false;
    }
    if (cursor.failed)
        dwarf_note_damage(unit->file);
    scopes->functions = ARENA_COPY_VECTOR(&unit->file->context->arena, &functions);
    scopes->ranges = dwarf_keep_ranges(unit->file->context, &ranges);
}

typedef struct {
    Unit *unit;
    Cursor cursor;
    VECTOR(Scope) scopes;
    RangeIndex ranges;
    U32Vector open; // the scope that each unfinished list of children belongs to
} BodyReader;

static void body_reader_deinit(BodyReader *reader) {
    VECTOR_FREE(&reader->scopes);
    VECTOR_FREE(&reader->ranges);
    VECTOR_FREE(&reader->open);
}

static uint32_t add_inlined_call(BodyReader *reader, uint64_t offset, const Entry *entry,
                                 uint32_t parent) {
    uint32_t depth = reader->scopes.items[parent].depth + 1;
    if (depth >= INLINE_CHAIN_LIMIT)
        return NO_SCOPE;
    size_t scope =
        VECTOR_PUSH(&reader->scopes, (Scope){offset, nullptr, parent, depth,
                                             (uint32_t)entry_value(entry, AT_CALL_FILE).number,
                                             (uint32_t)entry_value(entry, AT_CALL_LINE).number});
    ranges_add_entry(reader->unit, entry, &reader->ranges, scope);
    return (uint32_t)scope;
}

static void read_child(BodyReader *reader) {
    const Abbreviations *table = reader->unit->abbreviations;
    uint64_t offset = cursor_offset(&reader->cursor);
    const Abbreviation *kind = entry_begin(table, &reader->cursor);
    if (!kind) {
        reader->open.count--;
        return;
    }
    uint32_t scope = kind->tag == DW_TAG_subprogram ? NO_SCOPE : VECTOR_LAST(&reader->open);
    Entry entry;
    if (kind->tag == DW_TAG_inlined_subroutine && scope != NO_SCOPE) {
        entry_read(table, kind, &reader->cursor, &entry);
        scope = add_inlined_call(reader, offset, &entry, scope);
    } else if (can_jump(kind) &&
               (scope == NO_SCOPE || (kind->tag != DW_TAG_lexical_block && !has_code(kind)))) {
        entry_read(table, kind, &reader->cursor, &entry);
        if (jump_over_children(reader->unit, &entry, &reader->cursor))
            return;
    } else {
        entry_skip(table, kind, &reader->cursor);
    }
    if (kind->has_children)
        VECTOR_PUSH(&reader->open, scope);
}

static const Body *read_body(Unit *unit, uint64_t offset) {
    SCOPED(body_reader_deinit) BodyReader reader = {unit, unit_cursor(unit, offset)};
    VECTOR_PUSH(&reader.scopes, (Scope){offset, .parent = NO_SCOPE});
    const Abbreviation *kind = entry_begin(unit->abbreviations, &reader.cursor);
    if (kind && kind->has_children && dwarf_spend(unit->file, 1)) {
        entry_skip(unit->abbreviations, kind, &reader.cursor);
        VECTOR_PUSH(&reader.open, 0);
        while (reader.open.count && !reader.cursor.failed)
            read_child(&reader);
        dwarf_spend(unit->file, cursor_offset(&reader.cursor) - offset);
    }
    DwarfContext *context = unit->file->context;
    Body *body = arena_allocate(&context->arena, sizeof *body);
    *body = (Body){ARENA_COPY_VECTOR(&context->arena, &reader.scopes),
                   dwarf_keep_ranges(context, &reader.ranges)};
    return body;
}

static const Range *find_function(struct UnitScopes *scopes, uint64_t address) {
    const Range *range = range_index_find(&scopes->ranges, address);
    while (!range && !scopes->is_complete) {
        index_functions(scopes);
        range = range_index_find(&scopes->ranges, address);
    }
    return range;
}

void scopes_find(Unit *unit, uint64_t address, InlineChain *chain) {
    if (!unit->scopes) {
        unit->scopes = arena_allocate(&unit->file->context->arena, sizeof *unit->scopes);
        unit->scopes->unit = split_unit_of(unit);
    }
    const Range *whole = find_function(unit->scopes, address);
    if (!whole)
        return;
    FunctionPlace *place = &unit->scopes->functions[whole->value];
    unit = unit->scopes->unit;
    if (!place->body)
        place->body = read_body(unit, place->offset);

    const Range *innermost = range_index_find(&place->body->ranges, address);
    const Scope *callee = nullptr;
    for (uint32_t index = innermost ? innermost->value : 0; index != NO_SCOPE;) {
        Scope *scope = &place->body->scopes[index];
        if (!scope->function)
            scope->function = function_describe(unit, scope->offset);
        const DwarfFunction *function = scope->function;
        VECTOR_PUSH(chain, (NamedCall){function->name, function->linkage_name,
                                       callee ? lines_file(unit, callee->call_file) : nullptr,
                                       callee ? callee->call_line : 0, function->line,
                                       function->file, index ? 0 : whole->start});
        callee = scope;
        index = scope->parent;
    }
}
