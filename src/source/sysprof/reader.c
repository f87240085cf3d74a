#include "source/sysprof/reader.h"

#include <inttypes.h>

#include "base/clock.h"

bool sysprof_recognize(Bytes start) {
    // The magic number should be little-endian in any file, but not all writers saw to that.
    return start.size >= 4 && (memcmp(start.data, SYSPROF_MAGIC, 4) == 0 ||
                               memcmp(start.data, "\xfd\xca\x97\x5e", 4) == 0);
}

Error *sysprof_reader_init(SysprofReader *reader, Input *input) {
    *reader = (SysprofReader){input, .current_size = sizeof reader->header};
    Bytes header = input_peek(input, sizeof reader->header);
    if (input->failure)
        return error_system(input->failure, "cannot read it");
    if (!sysprof_recognize(header))
        return error_new("it is %s", header.size ? "not a Sysprof capture" : "empty");
    if (header.size < sizeof reader->header)
        return error_new("it is cut short at byte %zu, inside the Sysprof header", header.size);
    memcpy(&reader->header, header.data, header.size);
    if (reader->header.version != 1)
        return error_new("it is a Sysprof capture of version %u, and spoor knows only version 1",
                         reader->header.version);
    // A big-endian compiler puts the flag in the top bit, but there it is never set.
    reader->swapped = !(reader->header.flags & SYSPROF_LITTLE_ENDIAN);
    return nullptr;
}

void sysprof_reader_deinit(SysprofReader *reader) {
    free(TAKE(reader->problem));
}

static size_t stated_size(const SysprofReader *reader, Bytes frame) {
    Cursor cursor = cursor_over(frame);
    cursor.swapped = reader->swapped;
    return cursor_u16(&cursor);
}

Bytes sysprof_reader_next(SysprofReader *reader) {
    Input *input = reader->input;
    input_skip(input, reader->current_size);
    reader->current_size = 0;
    Bytes frame = input_peek(input, sizeof(SysprofFrame));
    if ((!frame.size && !input->failure) || reader->problem)
        return (Bytes){};
    size_t size = stated_size(reader, frame);
    bool is_damaged = frame.size == sizeof(SysprofFrame) && size < frame.size;
    frame = input_peek(input, size);
    if (size >= sizeof(SysprofFrame) && frame.size == size) {
        reader->current_size = size;
        return frame;
    }
    reader->problem = memory_printf("the capture %s in the frame at byte %" PRIu64
                                    "; the frames before it were read",
                                    input->failure ? "cannot be read"
                                    : is_damaged   ? "is damaged"
                                                   : "is cut short",
                                    input->offset);
    return (Bytes){};
}

bool sysprof_reader_is_ready(const SysprofReader *reader) {
    const Input *input = reader->input;
    size_t start = input->window_start + reader->current_size;
    Bytes next = bytes_slice(buffer_bytes(&input->window), start, input->window.count - start);
    return input->mapped.data || next.size >= MAX(stated_size(reader, next), sizeof(SysprofFrame));
}

SysprofFrame sysprof_reader_parse(const SysprofReader *reader, Bytes frame, Cursor *body) {
    *body = cursor_over(frame);
    body->swapped = reader->swapped;
    SysprofFrame header = {.size = cursor_u16(body)};
    header.cpu = (int16_t)cursor_u16(body);
    header.pid = (int32_t)cursor_u32(body);
    header.time = cursor_u64(body);
    header.type = cursor_u8(body);
    cursor_skip(body, sizeof header.padding);
    header.index_magic = cursor_u32(body);
    return header;
}

uint64_t sysprof_reader_start_clock(const SysprofReader *reader) {
    char text[sizeof reader->header.clock + 1] = "";
    memcpy(text, reader->header.clock, sizeof reader->header.clock);
    struct tm parts = {};
    time_t seconds = strptime(text, "%Y-%m-%dT%T", &parts) ? timegm(&parts) : 0;
    return (uint64_t)MAX(seconds, 0) * SECOND;
}

uint64_t sysprof_reader_start_time(const SysprofReader *reader) {
    uint64_t time = reader->header.start_time;
    return reader->swapped ? __builtin_bswap64(time) : time;
}
