#include "unwind/cache.h"

size_t unwind_cache_size(void) {
    return sizeof(UnwindCache);
}

void cache_prepare(UnwindCache *cache) {
    if (!cache->table) {
        cache->table = cache->slots;
        cache->bits = CACHE_FIRST_BITS;
    }
}

static void make_room(UnwindCache *cache) {
    CacheSlot *old = cache->table;
    size_t size = (size_t)1 << cache->bits;
    if (cache->bits == CACHE_LAST_BITS) {
        memset(old, 0, size * sizeof *old);
        cache->count = 0;
        return;
    }
    cache->table += size;
    cache->bits++;
    // A fresh page that is read before it is written faults twice.
    memset(cache->table, 0, 2 * size * sizeof *old);
    for (size_t index = 0; index < size; index++) {
        if (old[index].key)
            *cache_probe(cache, old[index].key) = old[index];
    }
}

void cache_put(UnwindCache *cache, uint64_t key, CompactRule rule) {
    if (++cache->count > (size_t)5 << (cache->bits - 3))
        make_room(cache);
    *cache_probe(cache, key) = (CacheSlot){key, rule};
}

const FullRule *cache_full_rule(UnwindCache *cache, const UnwindTables *tables, uint64_t address) {
    uint64_t key = cache_key(tables, address);
    typeof(*cache->full) *slot = &cache->full[cache_home(key, FULL_RULE_BITS)];
    if (slot->key != key)
        slot->key = rule_find(tables, address, &slot->rule) ? key : 0;
    return slot->key ? &slot->rule : nullptr;
}
