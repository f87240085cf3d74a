#include "export/json_stream.h"

#include <json-c/json.h>

#include "base/clock.h"
#include "base/text.h"

void json_append_string(Buffer *out, const char *text) {
    SCOPED_FREE char *clean = text_clean(text);
    json_object *string = memory_checked(json_object_new_string(clean));
    const char *quoted = json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE);
    buffer_text(out, memory_checked((char *)quoted));
    json_object_put(string);
}

void json_append_number(Buffer *out, uint64_t number) {
    size_t length = 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        length++;
    VECTOR_RESERVE(out, length);
    out->count += length;
    for (uint8_t *digit = out->items + out->count; length--; number /= 10)
        *--digit = (uint8_t)('0' + number % 10);
}

void json_append_milliseconds(Buffer *out, uint64_t time) {
    json_append_number(out, time / MILLISECOND);
    uint64_t part = time % MILLISECOND / MICROSECOND;
    buffer_append(out, (char[]){'.', '0' + part / 100, '0' + part / 10 % 10, '0' + part % 10}, 4);
}

void json_drain(Buffer *pending, FILE *out) {
    if (pending->count < 64 * KIB)
        return;
    fwrite(pending->items, 1, pending->count - 1, out);
    pending->items[0] = VECTOR_LAST(pending);
    pending->count = 1;
}
