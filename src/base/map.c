#include "base/map.h"

#include <string.h>

void map_deinit(Map *map) {
    free(map->slots);
    *map = (Map){};
}

void map_clear(Map *map) {
    if (map->count)
        memset(map->slots, 0, map->capacity * sizeof(MapSlot));
    map->count = 0;
}

void map_reserve(Map *map, size_t count) {
    size_t capacity = MAX(map->capacity, 8);
    while (count * 8 >= capacity * 5)
        capacity *= 2;
    if (capacity == map->capacity)
        return;
    Map grown = {memory_allocate_table(capacity * sizeof(MapSlot)), map->count, capacity};
    for (size_t index = 0; index < map->capacity; index++) {
        if (map->slots[index].value)
            *map_probe(&grown, map->slots[index].key) = map->slots[index];
    }
    free(map->slots);
    *map = grown;
}

void map_remove(Map *map, uint64_t key) {
    if (!map_get(map, key))
        return;
    // Later members of the run move into the gap, so that no tombstone is needed.
    size_t mask = map->capacity - 1;
    size_t gap = (size_t)(map_probe(map, key) - map->slots);
    for (size_t index = (gap + 1) & mask; map->slots[index].value; index = (index + 1) & mask) {
        size_t home = map_home(map, map->slots[index].key);
        if (((index - home) & mask) >= ((index - gap) & mask)) {
            map->slots[gap] = map->slots[index];
            gap = index;
        }
    }
    map->slots[gap].value = 0;
    map->count--;
}

MapSlot *map_next(const Map *map, size_t index) {
    for (; index < map->capacity; index++) {
        if (map->slots[index].value)
            return &map->slots[index];
    }
    return nullptr;
}
