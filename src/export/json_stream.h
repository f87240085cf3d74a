// JSON that is too large to build as a tree. The caller writes the punctuation.
#pragma once

#include <stdio.h>

#include "base/buffer.h"

// A quoted string, cleaned as by text_append_clean.
void json_append_string(Buffer *out, const char *text);
void json_append_number(Buffer *out, uint64_t number);
// Nanoseconds as milliseconds, to the microsecond.
void json_append_milliseconds(Buffer *out, uint64_t time);

// The comma before an item of an array, unless it is the first.
static inline void json_separate(Buffer *out) {
    if (VECTOR_LAST(out) != '[')
        buffer_u8(out, ',');
}

// Writes most of `pending` once it is large; json_separate still works afterwards.
void json_drain(Buffer *pending, FILE *out);
