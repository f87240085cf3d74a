#include "symbols/code_history.h"

void code_history_add(CodeHistory *history, GeneratedCode code, uint64_t size) {
    range_index_add(&history->ranges, code.start, code.start + size,
                    VECTOR_PUSH(&history->pieces, code));
}

void code_history_deinit(CodeHistory *history) {
    VECTOR_FREE(&history->pieces);
    VECTOR_FREE(&history->ranges);
}

const GeneratedCode *code_history_find(CodeHistory *history, NameQuery query, bool *contested) {
    RangeIndex *ranges = &history->ranges;
    if (history->sorted_count != ranges->count)
        range_index_sort(ranges);
    history->sorted_count = ranges->count;

    const GeneratedCode *best = NULL;
    for (const Range *range = range_index_find(ranges, query.address); range;
         range = range_index_next(ranges, range, query.address)) {
        const GeneratedCode *code = &history->pieces.items[range->value];
        if (query.time && code->time > query.time)
            continue;
        if (best && (!query.time || code->time == best->time) &&
            strcmp(code->name, best->name) != 0)
            *contested = true;
        if (!best || code->time > best->time || (code->time == best->time && code > best))
            best = code;
    }
    return best;
}
