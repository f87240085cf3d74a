// Rules by tables and address, so that the interpreter runs once for each.
#pragma once

#include "unwind/rule.h"
#include "unwind/trail.h"

typedef struct {
    uint64_t key; // 0 marks a free slot
    CompactRule rule;
} CacheSlot;

// The table moves on to one twice as large when it is five eighths full, so that it takes as few
// pages and cache lines as it can. The largest is emptied instead.
enum { CACHE_FIRST_BITS = 10, CACHE_LAST_BITS = 18, FULL_RULE_BITS = 9, TRAIL_BITS = 8 };
enum { CACHE_SLOTS = 2 << CACHE_LAST_BITS };

struct UnwindCache {
    CacheSlot *table;
    unsigned bits;
    size_t count;
    struct {
        uint64_t key;
        FullRule rule;
    } full[1 << FULL_RULE_BITS];
    Trail trails[1 << TRAIL_BITS];
    CacheSlot slots[CACHE_SLOTS];
};

// Makes a zeroed cache ready, and leaves a ready one alone.
void cache_prepare(UnwindCache *cache);
void cache_put(UnwindCache *cache, uint64_t key, CompactRule rule);
// As rule_find. The result lasts until the next call.
const FullRule *cache_full_rule(UnwindCache *cache, const UnwindTables *tables, uint64_t address);

// Code within one binary spans less than 4 GiB, or else the mixed-in high half tells it apart.
static inline uint64_t cache_key(const UnwindTables *tables, uint64_t address) {
    return (uint64_t)tables->id << 32 | (uint32_t)(address + (address >> 32) * 0x9e3779b1);
}

static inline size_t cache_home(uint64_t key, unsigned bits) {
    return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

// Stacks are told apart by their megabyte. A mix-up costs only time.
static inline Trail *cache_trail(UnwindCache *cache, uint64_t sp) {
    return &cache->trails[cache_home(sp / MIB, TRAIL_BITS)];
}

// The slot that holds `key`, or the free one where it would go.
static inline CacheSlot *cache_probe(const UnwindCache *cache, uint64_t key) {
    size_t index = cache_home(key, cache->bits);
    while (UNLIKELY(cache->table[index].key != key) && cache->table[index].key)
        index = (index + 1) & (((size_t)1 << cache->bits) - 1);
    return &cache->table[index];
}
