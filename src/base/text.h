// Foreign text on its way to people.
#pragma once

#include "base/buffer.h"

// Appends `text` as valid UTF-8 that is safe on a terminal: control characters, direction
// overrides, bytes that are not UTF-8, and any character in `also` become \xNN.
void text_append_clean(Buffer *out, const char *text, const char *also);
// The same, as a new string.
ALLOCATES char *text_clean(const char *text);

static inline bool text_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool text_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

// Some editors begin a UTF-8 file with it.
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static inline const char *text_skip_byte_order_mark(const char *text) {
    return text + (text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
}

// Short texts returned by value, for use inside a printf call.
typedef struct {
    char text[32];
} ShortText;

ShortText text_of_count(uint64_t count);       // 1,234,567
ShortText text_of_duration(uint64_t duration); // 850 ms, 7.21 s
ShortText text_of_size(uint64_t bytes);        // 1.4 MB
