#include "base/vector.h"

void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size) {
    size_t grown = MAX(MAX(needed, *capacity * 2), 4);
    items = memory_resize(items, grown, item_size);
    *capacity = grown;
    return items;
}
