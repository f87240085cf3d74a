#include "format/sysprof.h"

#include <limits.h>

#include "base/clock.h"

enum { CHUNK_SIZE = 32 * 1024 };

SysprofHeader sysprof_header(uint64_t start_clock, uint64_t start_time, uint64_t end_time) {
    SysprofHeader header = {.version = 1,
                            .flags = SYSPROF_LITTLE_ENDIAN,
                            .start_time = start_time,
                            .end_time = end_time};
    memcpy(header.magic, SYSPROF_MAGIC, sizeof header.magic);
    struct tm parts;
    gmtime_r(&(time_t){(time_t)(start_clock / SECOND)}, &parts);
    strftime(header.clock, sizeof header.clock, "%FT%TZ", &parts);
    return header;
}

static size_t begin(Buffer *out, SysprofFrame frame, SysprofType type) {
    frame.type = type;
    buffer_append(out, &frame, sizeof frame);
    return out->count - sizeof frame;
}

static void finish(Buffer *out, size_t start) {
    uint16_t size = (out->count - start + 7) / 8 * 8;
    VECTOR_EXTEND_TO(out, start + size);
    memcpy(out->items + start, &size, sizeof size);
}

static void append_text(Buffer *out, const char *text) {
    buffer_append(out, text, strnlen(text, PATH_MAX));
    buffer_u8(out, 0);
}

void sysprof_append_sample(Buffer *out, SysprofFrame frame, int32_t tid,
                           const U64Vector *addresses) {
    size_t start = begin(out, frame, SYSPROF_SAMPLE);
    size_t count = MIN(addresses->count, SYSPROF_DEPTH_LIMIT);
    buffer_u32(out, count);
    buffer_u32(out, tid);
    buffer_append(out, addresses->items, count * sizeof(uint64_t));
    finish(out, start);
}

void sysprof_append_process(Buffer *out, SysprofFrame frame, const char *name) {
    size_t start = begin(out, frame, SYSPROF_PROCESS);
    append_text(out, name);
    finish(out, start);
}

void sysprof_append_jitmap(Buffer *out, SysprofFrame frame, uint64_t address, const char *name) {
    size_t start = begin(out, frame, SYSPROF_JITMAP);
    buffer_u32(out, 1);
    buffer_u64(out, address);
    append_text(out, name);
    finish(out, start);
}

void sysprof_append_file(Buffer *out, SysprofFrame frame, const char *path, Bytes contents) {
    for (size_t offset = 0; offset < contents.size; offset += CHUNK_SIZE) {
        size_t size = MIN(contents.size - offset, CHUNK_SIZE);
        size_t start = begin(out, frame, SYSPROF_FILE_CHUNK);
        buffer_u16(out, offset + size == contents.size);
        buffer_u16(out, size);
        buffer_text(out, path);
        VECTOR_EXTEND_TO(out, out->count - strlen(path) + SYSPROF_PATH_SIZE);
        buffer_append(out, contents.data + offset, size);
        finish(out, start);
    }
}
