// Small macros and the standard headers that every file needs.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
// -1, 0 or 1, for qsort.
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

constexpr size_t KIB = 1 << 10;
constexpr size_t MIB = 1 << 20;

// Calls `function(&variable)` when the variable leaves scope.
#define SCOPED(function) __attribute__((cleanup(function)))

// Hands a scoped pointer on to a new owner.
#define TAKE(pointer)                                                                              \
    ({                                                                                             \
        typeof(pointer) taken_ = (pointer);                                                        \
        (pointer) = nullptr;                                                                       \
        taken_;                                                                                    \
    })

// Defines `destroy##_scoped`, for use with SCOPED. Every destructor accepts null.
#define DEFINE_SCOPED(type, destroy)                                                               \
    static inline void destroy##_scoped(type **pointer) {                                          \
        destroy(*pointer);                                                                         \
    }

// GCC takes a function that only prefetches for one that does nothing, and drops calls of it.
static inline void prefetch(const void *address) {
    __builtin_prefetch(address);
    __asm__ volatile("");
}

static inline void prefetch_bytes(const void *start, size_t size) {
    for (size_t offset = 0; offset < size; offset += 64)
        prefetch((const char *)start + offset);
}

// Bytes that somebody else owns.
typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

// The part of `bytes` at [offset, offset + size), or nothing if that is not all inside.
static inline Bytes bytes_slice(Bytes bytes, uint64_t offset, uint64_t size) {
    if (!bytes.data || offset > bytes.size || size > bytes.size - offset)
        return (Bytes){};
    return (Bytes){bytes.data + offset, size};
}
