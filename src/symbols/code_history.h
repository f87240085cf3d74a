// Named pieces of generated code, whose addresses are used again over time.
#pragma once

#include "symbols/name_source.h"
#include "symbols/range_index.h"

typedef struct {
    const char *name;
    uint64_t start, time;
    size_t first_line, line_count; // for the owner's use
} GeneratedCode;

// Zeroed, it is empty.
typedef struct {
    VECTOR(GeneratedCode) pieces;
    RangeIndex ranges;
    size_t sorted_count;
} CodeHistory;

void code_history_add(CodeHistory *history, GeneratedCode code, uint64_t size);
void code_history_deinit(CodeHistory *history);

// What was put at the address last, by the query's time; or null. Sets `*contested` if code of
// another name was there too and the times do not tell which of them ran.
const GeneratedCode *code_history_find(CodeHistory *history, NameQuery query, bool *contested);
// When code next came to the address after the query's time, or 0.
uint64_t code_history_next_turn(CodeHistory *history, NameQuery query);
