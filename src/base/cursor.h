// The one bounded cursor for all foreign bytes. A read past the end gives zeros and sets `failed`,
// which stays set, so a parser checks once after a run of reads. Async-signal-safe.
#pragma once

#include <stdckdint.h>
#include <string.h>

#include "base/common.h"

typedef struct {
    const uint8_t *start, *at, *end;
    bool failed;
    bool swapped; // integers are in the other byte order
} Cursor;

static inline Cursor cursor_over(Bytes bytes) {
    bytes = bytes.data ? bytes : (Bytes){(const uint8_t *)""};
    return (Cursor){.start = bytes.data, .at = bytes.data, .end = bytes.data + bytes.size};
}

static inline size_t cursor_left(const Cursor *cursor) {
    return (size_t)(cursor->end - cursor->at);
}

static inline size_t cursor_offset(const Cursor *cursor) {
    return (size_t)(cursor->at - cursor->start);
}

static inline void cursor_fail(Cursor *cursor) {
    cursor->at = cursor->end;
    cursor->failed = true;
}

static inline void cursor_seek(Cursor *cursor, uint64_t offset) {
    if (cursor->failed || offset > (size_t)(cursor->end - cursor->start))
        cursor_fail(cursor);
    else
        cursor->at = cursor->start + offset;
}

// The next `size` bytes in place, or nothing.
static inline Bytes cursor_bytes(Cursor *cursor, uint64_t size) {
    if (UNLIKELY(size > cursor_left(cursor))) {
        cursor_fail(cursor);
        return (Bytes){};
    }
    cursor->at += size;
    return (Bytes){cursor->at - size, size};
}

static inline void cursor_skip(Cursor *cursor, uint64_t size) {
    cursor_bytes(cursor, size);
}

// The next `count` items of `size` bytes, safe against a product that overflows.
static inline Bytes cursor_array(Cursor *cursor, uint64_t count, size_t size) {
    uint64_t total;
    return cursor_bytes(cursor, ckd_mul(&total, count, size) ? UINT64_MAX : total);
}

// A cursor over the next `size` bytes.
static inline Cursor cursor_split(Cursor *cursor, uint64_t size) {
    Cursor part = cursor_over(cursor_bytes(cursor, size));
    part.failed = cursor->failed;
    part.swapped = cursor->swapped;
    return part;
}

static inline void cursor_copy(Cursor *cursor, void *out, size_t size) {
    if (LIKELY(size <= cursor_left(cursor))) {
        memcpy(out, cursor->at, size);
        cursor->at += size;
    } else {
        memset(out, 0, size);
        cursor_fail(cursor);
    }
}

static inline uint8_t cursor_u8(Cursor *cursor) {
    uint8_t value;
    cursor_copy(cursor, &value, sizeof value);
    return value;
}

#define CURSOR_DEFINE_READ(bits)                                                                   \
    static inline uint##bits##_t cursor_u##bits(Cursor *cursor) {                                  \
        uint##bits##_t value;                                                                      \
        cursor_copy(cursor, &value, sizeof value);                                                 \
        return UNLIKELY(cursor->swapped) ? __builtin_bswap##bits(value) : value;                   \
    }
CURSOR_DEFINE_READ(16)
CURSOR_DEFINE_READ(32)
CURSOR_DEFINE_READ(64)

// An address of 4 or 8 bytes.
static inline uint64_t cursor_word(Cursor *cursor, unsigned size) {
    return size == 8 ? cursor_u64(cursor) : cursor_u32(cursor);
}

static inline uint64_t cursor_leb(Cursor *cursor, bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 70 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && (byte & 0x40) && shift < 57 ? value | UINT64_MAX << (shift + 7)
                                                            : value;
    }
    cursor_fail(cursor);
    return 0;
}

// LEB128, which is also protobuf's varint.
static inline uint64_t cursor_uleb(Cursor *cursor) {
    return cursor_leb(cursor, false);
}

static inline int64_t cursor_sleb(Cursor *cursor) {
    return (int64_t)cursor_leb(cursor, true);
}

// A NUL-terminated string in place, or "" if it has no end.
static inline const char *cursor_string(Cursor *cursor) {
    const uint8_t *nul = memchr(cursor->at, 0, cursor_left(cursor));
    if (!nul) {
        cursor_fail(cursor);
        return "";
    }
    const char *text = (const char *)cursor->at;
    cursor->at = nul + 1;
    return text;
}
