// Bytes under construction: the cursor's counterpart for writing. A zeroed buffer is empty.
#pragma once

#include "base/vector.h"

typedef VECTOR(uint8_t) Buffer;

static inline Bytes buffer_bytes(const Buffer *buffer) {
    return (Bytes){buffer->items, buffer->count};
}

static inline void buffer_append(Buffer *buffer, const void *data, size_t size) {
    VECTOR_RESERVE(buffer, size);
    if (size)
        memcpy(buffer->items + buffer->count, data, size);
    buffer->count += size;
}

// Integers go in the host's byte order, which is little-endian on every CPU that we support.
#define BUFFER_DEFINE_WRITE(bits)                                                                  \
    static inline void buffer_u##bits(Buffer *buffer, uint##bits##_t value) {                      \
        buffer_append(buffer, &value, sizeof value);                                               \
    }
BUFFER_DEFINE_WRITE(8)
BUFFER_DEFINE_WRITE(16)
BUFFER_DEFINE_WRITE(32)
BUFFER_DEFINE_WRITE(64)

static inline void buffer_uleb(Buffer *buffer, uint64_t value) {
    VECTOR_RESERVE(buffer, 10);
    uint8_t *out = buffer->items + buffer->count;
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    buffer->count = (size_t)(out - buffer->items);
}

static inline void buffer_sleb(Buffer *buffer, int64_t value) {
    for (; value < -64 || value > 63; value >>= 7)
        buffer_u8(buffer, (uint8_t)(value | 0x80));
    buffer_u8(buffer, (uint8_t)(value & 0x7f));
}

// With its NUL.
static inline void buffer_string(Buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text) + 1);
}

// Without its NUL.
static inline void buffer_text(Buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}

// The contents as a string, valid until the buffer changes. The NUL is not counted.
static inline char *buffer_as_string(Buffer *buffer) {
    VECTOR_RESERVE(buffer, 1);
    buffer->items[buffer->count] = 0;
    return (char *)buffer->items;
}

// Pads with zeros to a multiple of `alignment`.
static inline void buffer_align(Buffer *buffer, size_t alignment) {
    VECTOR_EXTEND_TO(buffer, (buffer->count + alignment - 1) / alignment * alignment);
}
