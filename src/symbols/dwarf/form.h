// The ways in which an attribute's value can be stored.
#pragma once

#include "base/cursor.h"

typedef struct {
    uint16_t version;
    uint8_t address_size, offset_size;
} Encoding;

// Not yet looked up in any other section. A string that is stored in place is its address.
typedef struct {
    uint64_t number;
    uint32_t form; // 0 where the attribute is absent
} Value;

enum { FORM_SIZE_VARIES = 255 };

// In bytes, or FORM_SIZE_VARIES.
uint8_t form_size(Encoding encoding, uint32_t form);
// Fails the cursor on an unknown form.
Value form_read(Encoding encoding, uint32_t form, Cursor *cursor);

// An integer of up to 8 bytes; longer data is skipped.
static inline uint64_t form_read_fixed(Cursor *cursor, uint8_t size) {
    uint64_t number = 0;
    if (LIKELY(size < 8 && cursor_left(cursor) >= 8)) {
        memcpy(&number, cursor->at, 8);
        cursor->at += size;
        return number & ((UINT64_C(1) << 8 * size) - 1);
    }
    if (size <= 8)
        cursor_copy(cursor, &number, size);
    else
        cursor_skip(cursor, size);
    return number;
}
