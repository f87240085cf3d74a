#include "export/page_payload.h"

#include <libdeflate.h>
#include <resolv.h>

#include "base/text.h"

enum { COMPRESSION_LEVEL = 3 };

// A browser's longest string is about twice this, and base64 adds a third.
constexpr size_t MOST_PACKED = 256 * MIB;

void payload_init(Payload *payload) {
    *payload = (Payload){.header = json_new_record()};
    payload->column_index = json_put_record(payload->header, "columns");
}

void payload_deinit(Payload *payload) {
    json_object_put(payload->header);
    VECTOR_FREE(&payload->columns);
    strings_deinit(&payload->text);
}

void payload_column(Payload *payload, const char *name, size_t count) {
    json_object *column = json_put_record(payload->column_index, name);
    json_put_count(column, "offset", payload->columns.count);
    json_put_count(column, "count", count);
}

static void join(Payload *payload, Buffer *joined) {
    json_object *texts = json_put_list(payload->header, "text");
    for (uint32_t id = 0; id < strings_count(&payload->text); id++) {
        SCOPED_FREE char *clean = text_clean(strings_text(&payload->text, id));
        json_object_array_add(texts, memory_checked(json_object_new_string(clean)));
    }
    const char *header = json_object_to_json_string_ext(payload->header, JSON_C_TO_STRING_PLAIN);
    buffer_string(joined, memory_checked((char *)header));
    buffer_append(joined, payload->columns.items, payload->columns.count);
}

Error *payload_write(Payload *payload, FILE *out) {
    SCOPED_VECTOR Buffer joined = {};
    join(payload, &joined);
    size_t room = MIN(MOST_PACKED, libdeflate_zlib_compress_bound(nullptr, joined.count));
    SCOPED_FREE uint8_t *packed = memory_allocate(room, 1);
    struct libdeflate_compressor *compressor =
        memory_checked(libdeflate_alloc_compressor(COMPRESSION_LEVEL));
    size_t size = libdeflate_zlib_compress(compressor, joined.items, joined.count, packed, room);
    libdeflate_free_compressor(compressor);
    if (!size)
        return error_new("the profile is too large for a browser; narrow it with --since and "
                         "--until, or --process");
    room = (size + 2) / 3 * 4 + 1;
    SCOPED_FREE char *base64 = memory_allocate(room, 1);
    b64_ntop(packed, size, base64, room);
    fputs(base64, out);
    return nullptr;
}
