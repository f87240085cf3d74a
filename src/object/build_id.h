// What tells one build of a binary from every other.
#pragma once

#include <string.h>

#include "base/common.h"

enum { BUILD_ID_MAX = 64 };

typedef struct {
    uint8_t size; // 0 where there is none
    uint8_t bytes[BUILD_ID_MAX];
} BuildId;

typedef struct {
    char text[2 * BUILD_ID_MAX + 1];
} BuildIdText;

// Empty if `bytes` is too long.
BuildId build_id_of(Bytes bytes);
// Empty unless `hex` is all pairs of hex digits.
BuildId build_id_parse(const char *hex);
// Where the GNU build id is among ELF notes, as in a PT_NOTE segment or /sys/kernel/notes.
Bytes build_id_in_notes(Bytes notes, size_t alignment);
BuildIdText build_id_text(const BuildId *id);

// The kernel and perf keep 20 bytes of an id, and old ones pad a shorter one with zeros.
bool build_id_matches(const BuildId *a, const BuildId *b);

static inline bool build_id_equal(const BuildId *a, const BuildId *b) {
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}
