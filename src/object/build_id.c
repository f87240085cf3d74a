#include "object/build_id.h"

#include <elf.h>
#include <stdlib.h>

#include "base/cursor.h"

enum { KERNEL_ID_SIZE = 20 };

BuildId build_id_of(Bytes bytes) {
    BuildId id = {};
    if (bytes.size && bytes.size <= BUILD_ID_MAX) {
        id.size = (uint8_t)bytes.size;
        memcpy(id.bytes, bytes.data, bytes.size);
    }
    return id;
}

BuildId build_id_parse(const char *hex) {
    BuildId id = {};
    size_t length = strspn(hex, "0123456789abcdefABCDEF");
    if (hex[length] || length % 2 || length / 2 > BUILD_ID_MAX)
        return id;
    for (; *hex; hex += 2)
        id.bytes[id.size++] = (uint8_t)strtoul((char[]){hex[0], hex[1], 0}, nullptr, 16);
    return id;
}

Bytes build_id_in_notes(Bytes notes, size_t alignment) {
    alignment = alignment == 8 ? 8 : 4;
    for (Cursor cursor = cursor_over(notes); cursor_left(&cursor);) {
        uint32_t name_size = cursor_u32(&cursor);
        uint32_t value_size = cursor_u32(&cursor);
        uint32_t type = cursor_u32(&cursor);
        Bytes name = cursor_bytes(&cursor, name_size);
        cursor_skip(&cursor, -cursor_offset(&cursor) & (alignment - 1));
        Bytes value = cursor_bytes(&cursor, value_size);
        if (type == NT_GNU_BUILD_ID && name.size == 4 && memcmp(name.data, "GNU", 4) == 0)
            return value;
        cursor_skip(&cursor, -cursor_offset(&cursor) & (alignment - 1));
    }
    return (Bytes){};
}

BuildIdText build_id_text(const BuildId *id) {
    BuildIdText hex = {""};
    for (size_t index = 0; index < id->size; index++) {
        hex.text[2 * index] = "0123456789abcdef"[id->bytes[index] >> 4];
        hex.text[2 * index + 1] = "0123456789abcdef"[id->bytes[index] & 15];
    }
    return hex;
}

bool build_id_matches(const BuildId *a, const BuildId *b) {
    if (a->size != b->size && a->size && b->size &&
        (a->size == KERNEL_ID_SIZE || b->size == KERNEL_ID_SIZE))
        return memcmp(a->bytes, b->bytes, KERNEL_ID_SIZE) == 0;
    return build_id_equal(a, b);
}
