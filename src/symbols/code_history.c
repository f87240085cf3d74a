#include "symbols/code_history.h"

void code_history_add(CodeHistory *history, GeneratedCode code, uint64_t size) {
    range_index_add(&history->ranges, code.start, code.start + size,
                    VECTOR_PUSH(&history->pieces, code));
}

void code_history_deinit(CodeHistory *history) {
    VECTOR_FREE(&history->pieces);
    VECTOR_FREE(&history->ranges);
}

static const RangeIndex *sorted_ranges(CodeHistory *history) {
    if (history->sorted_count != history->ranges.count)
        range_index_sort(&history->ranges);
    history->sorted_count = history->ranges.count;
    return &history->ranges;
}

uint64_t code_history_next_turn(CodeHistory *history, NameQuery query) {
    const RangeIndex *ranges = sorted_ranges(history);
    uint64_t next = 0;
    for (const Range *range = range_index_find(ranges, query.address); range;
         range = range_index_next(ranges, range, query.address)) {
        uint64_t time = history->pieces.items[range->value].time;
        if (time > query.time && (!next || time < next))
            next = time;
    }
    return next;
}

const GeneratedCode *code_history_find(CodeHistory *history, NameQuery query, bool *contested) {
    const RangeIndex *ranges = sorted_ranges(history);
    const GeneratedCode *best = nullptr;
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
