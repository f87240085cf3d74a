#include "profile/file/chunk.h"

#include <zstd.h>

#define MAGIC "\x89spoor\r\n"

enum {
    MAGIC_SIZE = sizeof MAGIC - 1,
    VERSION = 1,
    COMPRESSION_LEVEL = 1, // the columns have few repeats; their entropy coding is what counts
    HASH_BITS = 12,        // a table that stays in the CPU's cache
    // A writer pads a chunk that shrinks more, so a reader's memory is bounded by the file's size.
    MAX_EXPANSION = 256,
    // A column this long repays a zstd block, and so entropy tables, of its own.
    OWN_BLOCK_SIZE = 256,
};
constexpr size_t MAX_CONTENT_SIZE = 1024 * MIB;

void chunk_deinit(Chunk *chunk) {
    for (Column column = 0; column < COLUMN_COUNT; column++)
        VECTOR_FREE(&chunk->columns[column]);
    chunk->rows = 0;
}

bool chunk_is_empty(const Chunk *chunk) {
    for (Column column = 0; column < COLUMN_COUNT; column++) {
        if (chunk->columns[column].count)
            return false;
    }
    return true;
}

static void compress(ZSTD_CCtx *compressor, Bytes bytes, ZSTD_EndDirective end, Buffer *out) {
    ZSTD_inBuffer from = {bytes.data, bytes.size, 0};
    size_t left;
    do {
        VECTOR_RESERVE(out, ZSTD_compressBound(bytes.size - from.pos) + KIB);
        ZSTD_outBuffer to = {out->items, out->capacity, out->count};
        left = ZSTD_compressStream2(compressor, &to, &from, end);
        if (ZSTD_isError(left))
            memory_exhausted();
        out->count = to.pos;
    } while (from.pos < from.size || (end != ZSTD_e_continue && left));
}

static void append_chunk(ZSTD_CCtx *compressor, const Chunk *chunk, Buffer *out) {
    SCOPED_VECTOR Buffer sizes = {};
    size_t content_size = 0;
    buffer_uleb(&sizes, COLUMN_COUNT);
    for (Column column = 0; column < COLUMN_COUNT; column++) {
        buffer_uleb(&sizes, chunk->columns[column].count);
        content_size += chunk->columns[column].count;
    }
    content_size += sizes.count;

    size_t start = out->count + sizeof(uint32_t);
    VECTOR_EXTEND_TO(out, start);
    ZSTD_CCtx_setPledgedSrcSize(compressor, content_size);
    compress(compressor, buffer_bytes(&sizes), ZSTD_e_continue, out);
    for (Column column = 0; column < COLUMN_COUNT; column++) {
        Bytes bytes = buffer_bytes(&chunk->columns[column]);
        compress(compressor, bytes, bytes.size >= OWN_BLOCK_SIZE ? ZSTD_e_flush : ZSTD_e_continue,
                 out);
    }
    compress(compressor, (Bytes){}, ZSTD_e_end, out);
    VECTOR_EXTEND_TO(out, start + content_size / MAX_EXPANSION + 1);
    uint32_t size = (uint32_t)(out->count - start);
    memcpy(out->items + start - sizeof size, &size, sizeof size);
}

Error *chunk_writer_write(ChunkWriter *writer, const Chunk *chunk) {
    if (writer->failed)
        return nullptr;
    writer->failed = true; // until proved otherwise, as running out of memory does not return
    SCOPED_VECTOR Buffer out = {};
    if (!writer->compressor) {
        writer->compressor = memory_checked(ZSTD_createCCtx());
        ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
        ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_hashLog, HASH_BITS);
        ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);
        buffer_text(&out, MAGIC);
        buffer_u32(&out, VERSION);
    }
    append_chunk(writer->compressor, chunk, &out);
    TRY(fd_write_all(writer->fd, buffer_bytes(&out)));
    writer->failed = false;
    return nullptr;
}

void chunk_writer_deinit(ChunkWriter *writer) {
    ZSTD_freeCCtx(TAKE(writer->compressor));
}

bool chunk_file_recognize(Bytes start) {
    return start.size >= MAGIC_SIZE && memcmp(start.data, MAGIC, MAGIC_SIZE) == 0;
}

Error *chunk_reader_init(ChunkReader *reader, Input *input) {
    *reader = (ChunkReader){.input = input};
    Cursor header = cursor_over(input_peek(input, MAGIC_SIZE + sizeof(uint32_t)));
    bool recognized = chunk_file_recognize(cursor_bytes(&header, MAGIC_SIZE));
    uint32_t version = cursor_u32(&header);
    if (!recognized || header.failed)
        return error_new("%s has no whole .spoor header", input->name);
    if (version != VERSION)
        return error_new("%s is in format version %u, and spoor " SPOOR_VERSION
                         " reads version %d; upgrade spoor",
                         input->name, version, VERSION);
    input_skip(input, cursor_offset(&header));
    reader->decompressor = memory_checked(ZSTD_createDCtx());
    return nullptr;
}

void chunk_reader_deinit(ChunkReader *reader) {
    ZSTD_freeDCtx(TAKE(reader->decompressor));
    VECTOR_FREE(&reader->contents);
}

static bool decompress(ChunkReader *reader, Bytes stored) {
    uint64_t size = ZSTD_getFrameContentSize(stored.data, stored.size);
    size_t frame_size = ZSTD_findFrameCompressedSize(stored.data, stored.size);
    if (ZSTD_isError(frame_size) || size > MIN(stored.size * MAX_EXPANSION, MAX_CONTENT_SIZE))
        return false;
    Buffer *contents = &reader->contents;
    contents->count = 0;
    VECTOR_RESERVE(contents, size);
    if (ZSTD_decompressDCtx(reader->decompressor, contents->items, size, stored.data, frame_size) !=
        size)
        return false;
    contents->count = size;
    return true;
}

static bool find_columns(ChunkReader *reader) {
    Cursor data = cursor_over(buffer_bytes(&reader->contents));
    uint64_t count = cursor_uleb(&data);
    Cursor sizes = data;
    for (uint64_t column = 0; column < count && !data.failed; column++)
        cursor_uleb(&data);
    for (Column column = 0; column < COLUMN_COUNT; column++)
        reader->columns[column] = cursor_split(&data, column < count ? cursor_uleb(&sizes) : 0);
    return !data.failed;
}

ChunkOutcome chunk_reader_next(ChunkReader *reader) {
    Cursor cursor = cursor_over(input_peek(reader->input, sizeof(uint32_t)));
    size_t size = cursor_u32(&cursor);
    if (size > ZSTD_COMPRESSBOUND(MAX_CONTENT_SIZE))
        return CHUNK_DAMAGED;
    Bytes stored =
        bytes_slice(input_peek(reader->input, sizeof(uint32_t) + size), sizeof(uint32_t), size);
    if (!stored.data)
        return CHUNK_CUT_SHORT;
    if (!decompress(reader, stored) || !find_columns(reader))
        return CHUNK_DAMAGED;
    input_skip(reader->input, sizeof(uint32_t) + size);
    return CHUNK_READ;
}
