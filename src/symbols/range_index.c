#include "symbols/range_index.h"

enum { DIGIT_BITS = 9, DIGITS = 1 << DIGIT_BITS, FEW = 48 };

static void insertion_sort(Range *ranges, size_t count) {
    for (size_t next = 1; next < count; next++) {
        Range moved = ranges[next];
        size_t place = next;
        for (; place && ranges[place - 1].start > moved.start; place--)
            ranges[place] = ranges[place - 1];
        ranges[place] = moved;
    }
}

// Several times faster than qsort on a large symbol table, and stable.
static void radix_sort(RangeIndex *index, uint64_t differing_bits) {
    SCOPED_FREE Range *spare = memory_resize(nullptr, index->count, sizeof(Range));
    memory_will_fill(spare, index->count * sizeof(Range));
    index->capacity = index->count;
    while (differing_bits) {
        int shift = __builtin_ctzll(differing_bits);
        differing_bits &= ~((uint64_t)(DIGITS - 1) << shift);
        size_t places[DIGITS + 1] = {};
        Range *from = index->items;
        for (size_t at = 0; at < index->count; at++)
            places[(from[at].start >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t at = 0; at < index->count; at++)
            spare[places[(from[at].start >> shift) % DIGITS]++] = from[at];
        index->items = spare;
        spare = from;
    }
}

void range_index_sort(RangeIndex *index) {
    uint64_t differing_bits = 0;
    bool sorted = true;
    for (size_t at = 1; at < index->count; at++) {
        differing_bits |= index->items[at].start ^ index->items[0].start;
        sorted &= index->items[at - 1].start <= index->items[at].start;
    }
    if (index->count <= FEW)
        insertion_sort(index->items, index->count);
    else if (!sorted)
        radix_sort(index, differing_bits);

    Range *ranges = index->items;
    for (size_t at = 0; at < index->count; at++) {
        size_t outer = at;
        while (outer && ranges[outer - 1].end <= ranges[at].end)
            outer = ranges[outer - 1].outer;
        ranges[at].outer = (uint32_t)outer;
    }
}

static const Range *find_among_first(const RangeIndex *index, size_t count, uint64_t address) {
    while (count && index->items[count - 1].end <= address)
        count = index->items[count - 1].outer;
    return count ? &index->items[count - 1] : nullptr;
}

const Range *range_index_find(const RangeIndex *index, uint64_t address) {
    return find_among_first(index, COUNT_AT_MOST(index->items, index->count, start, address),
                            address);
}

const Range *range_index_next(const RangeIndex *index, const Range *range, uint64_t address) {
    return find_among_first(index, (size_t)(range - index->items), address);
}
