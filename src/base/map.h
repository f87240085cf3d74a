// A hash map from 64-bit keys to non-zero 64-bit values. A zeroed map is empty.
#pragma once

#include "base/hash.h"
#include "base/memory.h"

typedef struct {
    uint64_t key;
    uint64_t value; // 0 marks a free slot
} MapSlot;

typedef struct {
    MapSlot *slots;
    size_t count, capacity;
} Map;

void map_deinit(Map *map);
void map_clear(Map *map);
// Makes room for `count` keys in all.
void map_reserve(Map *map, size_t count);
void map_remove(Map *map, uint64_t key);

// Two 32-bit ids as one key.
static inline uint64_t pair_key(uint32_t high, uint32_t low) {
    return (uint64_t)high << 32 | low;
}

static inline size_t map_home(const Map *map, uint64_t key) {
    return hash_pair(key, 0) & (map->capacity - 1);
}

// The slot that holds `key`, or the free one where it would go.
static inline MapSlot *map_probe(const Map *map, uint64_t key) {
    size_t index = map_home(map, key);
    while (map->slots[index].value && map->slots[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->slots[index];
}

// Lets the cache misses of several look-ups overlap.
static inline void map_prefetch(const Map *map, uint64_t key) {
    if (map->capacity)
        prefetch(&map->slots[map_home(map, key)]);
}

// The key's value, or 0.
static inline uint64_t map_get(const Map *map, uint64_t key) {
    return map->count ? map_probe(map, key)->value : 0;
}

// Where the key's value is kept. If that holds 0 the key is new, and the caller must store a
// non-zero value there before the map is used again.
static inline uint64_t *map_at(Map *map, uint64_t key) {
    if (UNLIKELY(map->count * 8 >= map->capacity * 5))
        map_reserve(map, map->count + 1);
    MapSlot *slot = map_probe(map, key);
    map->count += !slot->value;
    slot->key = key;
    return &slot->value;
}

// As map_at, for keys wider than 64 bits: they live in the caller's rows, and `matches` says
// whether the row that a value refers to is the wanted one. Such keys cannot be removed.
static inline uint64_t *map_at_hashed(Map *map, uint64_t hash,
                                      bool (*matches)(const void *wanted, uint64_t value),
                                      const void *wanted) {
    for (;; hash++) {
        uint64_t *value = map_at(map, hash);
        if (!*value || matches(wanted, *value))
            return value;
    }
}

static inline void *map_get_pointer(const Map *map, uint64_t key) {
    return (void *)(uintptr_t)map_get(map, key);
}

static inline void map_put_pointer(Map *map, uint64_t key, const void *pointer) {
    *map_at(map, key) = (uintptr_t)pointer;
}

static inline void *map_slot_pointer(const MapSlot *slot) {
    return (void *)(uintptr_t)slot->value;
}

// The first used slot at or after `index`, or null.
MapSlot *map_next(const Map *map, size_t index);

// Declares `slot`, a pointer to each used slot. Add and remove no keys meanwhile.
#define MAP_FOR_EACH(slot, map)                                                                    \
    for (MapSlot *slot = map_next(map, 0); (slot);                                                 \
         (slot) = map_next(map, (size_t)((slot) - (map)->slots) + 1))
