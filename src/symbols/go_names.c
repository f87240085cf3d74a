#include "symbols/go_names.h"

#include "base/cursor.h"

// The numbers of a function's two tables on inlining.
enum { VALUES_INLINE_INDEX = 2, DATA_INLINE_TREE = 3 };

typedef struct {
    uint32_t name;
    uint32_t call_offset; // of an instruction in the caller that has the call's file and line
    uint32_t start_line;
} InlinedCall;

static bool read_inlined_call(const GoTable *table, Bytes tree, int32_t index, InlinedCall *call) {
    bool is_recent = table->version >= GO_1_20;
    Cursor cursor = cursor_over(tree);
    cursor_seek(&cursor, (uint64_t)index * (is_recent ? 16 : 20) + (is_recent ? 4 : 12));
    call->name = cursor_u32(&cursor);
    call->call_offset = cursor_u32(&cursor);
    call->start_line = is_recent ? cursor_u32(&cursor) : 0;
    return !cursor.failed;
}

static NamedCall call_at(const GoTable *table, const GoFunction *function, uint64_t address,
                         const char *name, uint32_t start_line) {
    NamedCall call = {*name ? name : nullptr, .declared_line = start_line};
    int32_t file;
    int32_t line;
    if (go_value_at(table, function, function->file_values, address, &file) &&
        go_value_at(table, function, function->line_values, address, &line)) {
        const char *path = go_file_name(table, function, file);
        call.file = call.declared_file = *path ? path : nullptr;
        call.line = (uint32_t)MAX(line, 0);
    }
    return call;
}

void go_names_find(const GoTable *table, const Object *object, uint64_t address,
                   InlineChain *chain) {
    GoFunction function;
    if (!go_function_at(table, address, &function))
        return;
    uint32_t indexes = go_function_values(&function, VALUES_INLINE_INDEX);
    uint64_t tree_address = go_function_data(table, &function, DATA_INLINE_TREE);
    Bytes tree = tree_address ? object_bytes_at(object, tree_address) : (Bytes){};
    InlinedCall inlined;
    // A caller comes before its callees in the tree, so anything else is a cycle.
    for (int32_t index, callee = INT32_MAX;
         chain->count < INLINE_CHAIN_LIMIT && indexes &&
         go_value_at(table, &function, indexes, address, &index) && index >= 0 && index < callee &&
         read_inlined_call(table, tree, index, &inlined);
         callee = index) {
        VECTOR_PUSH(chain, call_at(table, &function, address, go_name_at(table, inlined.name),
                                   inlined.start_line));
        address = function.start + inlined.call_offset;
    }
    VECTOR_PUSH(chain, call_at(table, &function, address, function.name, function.start_line));
    VECTOR_LAST(chain).start = function.start;
}
