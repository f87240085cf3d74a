// Typed growable arrays. A zeroed vector is empty; growing one moves its items.
#pragma once

#include <string.h>

#include "base/memory.h"

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

typedef VECTOR(uint32_t) U32Vector;
typedef VECTOR(uint64_t) U64Vector;
typedef VECTOR(const char *) StringVector;

ALLOCATES void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

#define VECTOR_ITEM_SIZE(vector) sizeof(typeof(*(vector)->items))

// Makes room for `extra` more items.
#define VECTOR_RESERVE(vector, extra)                                                              \
    ((void)(UNLIKELY((vector)->capacity - (vector)->count < (size_t)(extra) ||                     \
                     !(vector)->items) &&                                                          \
            ((vector)->items = vector_grow((vector)->items, &(vector)->capacity,                   \
                                           (vector)->count + (extra), VECTOR_ITEM_SIZE(vector)))))

// Appends an item, which may be a compound literal, and gives its index.
#define VECTOR_PUSH(vector, ...)                                                                   \
    ({                                                                                             \
        typeof(*(vector)->items) pushed_ = (__VA_ARGS__);                                          \
        VECTOR_RESERVE(vector, 1);                                                                 \
        (vector)->items[(vector)->count] = pushed_;                                                \
        (vector)->count++;                                                                         \
    })

// Appends zeroed items until there are at least `size`.
#define VECTOR_EXTEND_TO(vector, size)                                                             \
    do {                                                                                           \
        size_t size_ = (size);                                                                     \
        if (size_ > (vector)->count) {                                                             \
            VECTOR_RESERVE(vector, size_ - (vector)->count);                                       \
            memset((vector)->items + (vector)->count, 0,                                           \
                   (size_ - (vector)->count) * VECTOR_ITEM_SIZE(vector));                          \
            (vector)->count = size_;                                                               \
        }                                                                                          \
    } while (0)

#define VECTOR_LAST(vector) ((vector)->items[(vector)->count - 1])

// Declares `item`, a pointer to each item in turn.
#define VECTOR_FOR_EACH(item, vector)                                                              \
    for (typeof(*(vector)->items) *item = (vector)->items;                                         \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

#define VECTOR_SORT(vector, compare)                                                               \
    do {                                                                                           \
        if ((vector)->count > 1)                                                                   \
            qsort((vector)->items, (vector)->count, VECTOR_ITEM_SIZE(vector), compare);            \
    } while (0)

// In an array sorted by `field`, how many items have a `field` of at most `key`.
#define COUNT_AT_MOST(array, length, field, key)                                                   \
    ({                                                                                             \
        size_t low_ = 0;                                                                           \
        for (size_t high_ = (length); low_ < high_;) {                                             \
            size_t middle_ = low_ + (high_ - low_) / 2;                                            \
            if ((array)[middle_].field <= (key))                                                   \
                low_ = middle_ + 1;                                                                \
            else                                                                                   \
                high_ = middle_;                                                                   \
        }                                                                                          \
        low_;                                                                                      \
    })

#define VECTOR_FREE(vector)                                                                        \
    (free((vector)->items), (vector)->items = nullptr,                                             \
     (void)((vector)->count = (vector)->capacity = 0))

// `items` comes first, so a scoped vector is freed like a scoped pointer.
#define SCOPED_VECTOR SCOPED_FREE
