#include "source/perf_data/records.h"

#include <zstd.h>

#include "base/cursor.h"
#include "format/perf_data.h"

constexpr size_t HEADER_SIZE = sizeof(struct perf_event_header);
constexpr size_t BLOCK_SIZE = MIB;
constexpr size_t LARGEST_RECORD = UINT16_MAX;

enum { PREFETCHED_RECORDS = 4 };

struct RecordBlock {
    RecordReader *reader;
    RecordBlock *next_spare;
    size_t users;
    size_t taken, filled;
    uint8_t data[BLOCK_SIZE];
};

void record_block_release(RecordBlock *block) {
    if (!block || --block->users)
        return;
    block->reader->held -= BLOCK_SIZE;
    block->next_spare = block->reader->spare;
    block->reader->spare = block;
}

void record_reader_deinit(RecordReader *reader) {
    record_block_release(TAKE(reader->copies));
    record_block_release(TAKE(reader->inflated));
    while (reader->spare) {
        RecordBlock *block = reader->spare;
        reader->spare = block->next_spare;
        free(block);
    }
    ZSTD_freeDCtx(TAKE(reader->decompressor));
}

// Makes sure that the block has room for a record, carrying over the start of one.
static RecordBlock *with_room(RecordReader *reader, RecordBlock **place) {
    RecordBlock *old = *place;
    if (old && BLOCK_SIZE - old->taken > LARGEST_RECORD)
        return old;
    RecordBlock *block = reader->spare ? reader->spare : NEW(RecordBlock);
    reader->spare = block->next_spare;
    reader->held += BLOCK_SIZE;
    block->reader = reader;
    block->users = 1;
    block->taken = 0;
    block->filled = old ? old->filled - old->taken : 0;
    if (old)
        memcpy(block->data, old->data + old->taken, block->filled);
    record_block_release(old);
    return *place = block;
}

static StoredRecord take_from(RecordBlock *block, size_t size) {
    block->users++;
    block->taken += size;
    return (StoredRecord){{block->data + block->taken - size, size}, block};
}

static struct perf_event_header header_of(Bytes bytes) {
    struct perf_event_header header;
    Cursor cursor = cursor_over(bytes);
    cursor_copy(&cursor, &header, sizeof header);
    return header;
}

// All compressed records make one zstd stream, and a record in it may span two of them.
static bool next_inflated(RecordReader *reader, StoredRecord *record) {
    for (;;) {
        RecordBlock *block = with_room(reader, &reader->inflated);
        Bytes ready = {block->data + block->taken, block->filled - block->taken};
        size_t size = header_of(ready).size;
        if (ready.size >= HEADER_SIZE && size < HEADER_SIZE)
            break;
        if (size && size <= ready.size) {
            *record = take_from(block, size);
            return true;
        }
        if (!reader->compressed.size && !reader->may_have_more)
            return false;
        ZSTD_inBuffer from = {reader->compressed.data, reader->compressed.size, 0};
        ZSTD_outBuffer to = {block->data, BLOCK_SIZE, block->filled};
        if (ZSTD_isError(ZSTD_decompressStream(reader->decompressor, &to, &from)))
            break;
        reader->compressed = bytes_slice(reader->compressed, from.pos, from.size - from.pos);
        reader->may_have_more = to.pos == to.size;
        block->filled = to.pos;
    }
    reader->state = RECORDS_DAMAGED;
    return false;
}

static void begin_compressed(RecordReader *reader, Bytes record, uint32_t type) {
    if (!reader->decompressor)
        reader->decompressor = memory_checked(ZSTD_createDCtx());
    Cursor cursor = cursor_over(record);
    cursor_skip(&cursor, HEADER_SIZE);
    uint64_t size = type == PERF_TOOL_COMPRESSED2 ? cursor_u64(&cursor) : cursor_left(&cursor);
    reader->compressed = cursor_bytes(&cursor, size);
    reader->record_size = record.size;
}

// Two kinds of record are followed by data that their size leaves out.
static uint64_t size_of_attachment(Bytes record, uint32_t type) {
    Cursor cursor = cursor_over(record);
    cursor_skip(&cursor, HEADER_SIZE);
    return type == PERF_TOOL_TRACING_DATA ? cursor_u32(&cursor)
           : type == PERF_TOOL_AUXTRACE   ? cursor_u64(&cursor)
                                          : 0;
}

static Bytes peek_record(RecordReader *reader) {
    Input *input = reader->input;
    Bytes bytes = input->offset < reader->end ? input_peek(input, HEADER_SIZE) : (Bytes){};
    size_t size = header_of(bytes).size;
    if (bytes.size == HEADER_SIZE && size >= HEADER_SIZE)
        bytes = input_peek(input, size);
    if (!bytes.size)
        reader->state = RECORDS_ENDED;
    else if (bytes.size < MAX(size, HEADER_SIZE) || size > reader->end - input->offset)
        reader->state = RECORDS_CUT_SHORT;
    else if (size < HEADER_SIZE)
        reader->state = RECORDS_DAMAGED;
    return bytes;
}

bool record_reader_next(RecordReader *reader, StoredRecord *record) {
    Input *input = reader->input;
    while (reader->state == RECORDS_OPEN) {
        if (reader->record_size) {
            if (next_inflated(reader, record))
                return true;
            if (reader->state == RECORDS_OPEN)
                input_skip(input, reader->record_size);
            reader->record_size = 0;
            continue;
        }
        Bytes bytes = peek_record(reader);
        if (reader->state != RECORDS_OPEN)
            break;
        uint32_t type = header_of(bytes).type;
        if (type == PERF_TOOL_COMPRESSED || type == PERF_TOOL_COMPRESSED2) {
            begin_compressed(reader, bytes, type);
            continue;
        }
        if (input->mapped.data) {
            // Samples with stacks are large and alike, and each header is a cache miss.
            prefetch(bytes.data + PREFETCHED_RECORDS * bytes.size);
            *record = (StoredRecord){bytes, nullptr};
        } else {
            RecordBlock *block = with_room(reader, &reader->copies);
            memcpy(block->data + block->filled, bytes.data, bytes.size);
            block->filled += bytes.size;
            *record = take_from(block, bytes.size);
        }
        input_skip(input, bytes.size);
        if (!input_skip(input, size_of_attachment(record->bytes, type)))
            reader->state = RECORDS_CUT_SHORT;
        return true;
    }
    return false;
}
