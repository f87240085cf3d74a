// Address ranges, which may nest or overlap, each with a number. A zeroed index is empty.
#pragma once

#include "base/vector.h"

typedef struct {
    uint64_t start, end;
    uint32_t value;
    uint32_t outer; // the nearest earlier range that ends later, counted from 1
} Range;

typedef VECTOR(Range) RangeIndex;

static inline void range_index_add(RangeIndex *index, uint64_t start, uint64_t end, size_t value) {
    if (start < end)
        VECTOR_PUSH(index, (Range){start, end, (uint32_t)value});
}

// Call after adding and before finding. Ranges with one start keep their order. Linear in time.
void range_index_sort(RangeIndex *index);
// Of the ranges that hold the address, the one that starts last, or null.
const Range *range_index_find(const RangeIndex *index, uint64_t address);
// The one before `range` that holds it too, or null.
const Range *range_index_next(const RangeIndex *index, const Range *range, uint64_t address);
