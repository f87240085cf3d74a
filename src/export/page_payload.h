// The data inside the viewer's page, as viewer/payload.js reads it: a JSON header, a NUL, and
// columns of LEB128 numbers, all compressed and in base64.
#pragma once

#include "base/buffer.h"
#include "base/string_table.h"
#include "report/json_output.h"

typedef struct {
    json_object *header;
    json_object *column_index; // a member of the header
    Buffer columns;
    Strings text;
} Payload;

void payload_init(Payload *payload);
void payload_deinit(Payload *payload);

// Begins a column. The next `count` calls of payload_put fill it.
void payload_column(Payload *payload, const char *name, size_t count);

static inline void payload_put(Payload *payload, uint64_t value) {
    buffer_uleb(&payload->columns, value);
}

// A whole column: `value` for each `index` below `count`.
#define PAYLOAD_COLUMN(payload, name, index, count, value)                                         \
    do {                                                                                           \
        payload_column(payload, name, count);                                                      \
        for (size_t index = 0; (index) < (count); (index)++)                                       \
            payload_put(payload, value);                                                           \
    } while (0)

// The id by which a column refers to `text`.
static inline uint32_t payload_text(Payload *payload, const char *text) {
    return strings_intern(&payload->text, text);
}

[[nodiscard]] Error *payload_write(Payload *payload, FILE *out);
