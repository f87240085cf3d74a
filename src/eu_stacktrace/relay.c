#include "eu_stacktrace/relay.h"

#include "export/marks.h"

// Far above the numbers that the capture's own writer hands out.
constexpr uint64_t FIRST_MARK = SYSPROF_JITMAP_MARK + 0x7fffff00;

void relay_deinit(Relay *relay) {
    VECTOR_FREE(&relay->frame);
    VECTOR_FREE(&relay->addresses);
}

// Frames change their size, so the capture's index would lead astray, and is left out.
void relay_header(Relay *relay, const SysprofReader *reader) {
    SysprofHeader header = reader->header;
    header.last_index = 0;
    fwrite(&header, sizeof header, 1, relay->out);
}

static void reverse(uint8_t *bytes, size_t size) {
    for (size_t index = 0; index < size / 2; index++) {
        uint8_t kept = bytes[index];
        bytes[index] = bytes[size - 1 - index];
        bytes[size - 1 - index] = kept;
    }
}

// `sizes` are those of the body's integers, as digits; the last goes on to the end unless it is 0.
static void send(Relay *relay, bool swapped, const char *sizes) {
    uint8_t *at = relay->frame.items;
    for (const char *size = "2248"; swapped && *size; at += *size++ - '0')
        reverse(at, *size - '0');
    for (at = relay->frame.items + sizeof(SysprofFrame);
         swapped && *sizes != '0' && at < relay->frame.items + relay->frame.count;
         at += *sizes - '0', sizes += sizes[1] != 0)
        reverse(at, *sizes - '0');
    fwrite(relay->frame.items, 1, relay->frame.count, relay->out);
    relay->frame.count = 0;
}

void relay_frame(void *context, const SysprofReader *reader, Bytes bytes, pid_t tid,
                 const UnwindResult *walk) {
    Relay *relay = context;
    Cursor body;
    SysprofFrame frame = sysprof_reader_parse(reader, bytes, &body);
    if (!walk) {
        if (frame.type != SYSPROF_TIMESTAMP || frame.index_magic != SYSPROF_INDEX_MAGIC)
            fwrite(bytes.data, 1, bytes.size, relay->out);
        return;
    }
    frame.index_magic = 0;
    size_t count = MIN(walk->count, SYSPROF_DEPTH_LIMIT - 1);
    relay->addresses.count = 0;
    for (const UnwindFrame *each = walk->frames; each < walk->frames + count; each++)
        VECTOR_PUSH(&relay->addresses, frame_pc(each));

    StackEnd end = count < walk->count ? END_TRUNCATED : walk->end;
    Mark mark = mark_of(&(Sample){.stack = count, .end = end});
    if (mark && !relay->has_mark[end]) {
        relay->has_mark[end] = true;
        sysprof_append_jitmap(&relay->frame, frame, FIRST_MARK + mark, mark_name(mark));
        send(relay, reader->swapped, "480");
    }
    if (mark)
        VECTOR_PUSH(&relay->addresses, FIRST_MARK + mark);
    sysprof_append_sample(&relay->frame, frame, tid, &relay->addresses);
    send(relay, reader->swapped, "2248");
}
