// The container of a .spoor file: a header, then compressed chunks that each hold some columns.
#pragma once

#include "base/cursor.h"
#include "base/file.h"
#include "base/input.h"

// The numbers are stored in files, and a chunk's columns are read in this order.
typedef enum {
    COLUMN_RECORDING,
    COLUMN_NOTES,
    COLUMN_MODULES,
    COLUMN_PROCESSES,
    COLUMN_THREADS,
    COLUMN_MAPPINGS,
    COLUMN_FRAME_MODULES,
    COLUMN_FRAME_ADDRESSES,
    COLUMN_STACK_CODES,
    COLUMN_STACK_CALLERS,
    COLUMN_STACK_FRAMES,
    COLUMN_SAMPLE_KINDS,
    COLUMN_SAMPLE_DETAILS,
    COLUMN_SAMPLE_TIMES,
    COLUMN_SAMPLE_NEW_STACKS,
    COLUMN_SAMPLE_OLD_STACKS,
    COLUMN_TEXTS,
    COLUMN_FUNCTIONS,
    COLUMN_NAMED_FRAMES,
    COLUMN_CALL_FUNCTIONS,
    COLUMN_CALL_PLACES,
    COLUMN_ORIGINS,
    COLUMN_END,
    COLUMN_TURNS,
    COLUMN_COUNT
} Column;

typedef struct {
    Buffer columns[COLUMN_COUNT];
    size_t rows;
} Chunk;

void chunk_deinit(Chunk *chunk);
bool chunk_is_empty(const Chunk *chunk);

// Compresses chunks into a file. After a failure it writes nothing more, so the file stays whole.
typedef struct {
    int fd;
    struct ZSTD_CCtx_s *compressor; // null until the header is written
    bool failed;
} ChunkWriter;

[[nodiscard]] Error *chunk_writer_write(ChunkWriter *writer, const Chunk *chunk);
void chunk_writer_deinit(ChunkWriter *writer);

typedef struct {
    Input *input;
    struct ZSTD_DCtx_s *decompressor;
    Buffer contents;
    Cursor columns[COLUMN_COUNT];
} ChunkReader;

typedef enum { CHUNK_READ, CHUNK_CUT_SHORT, CHUNK_DAMAGED } ChunkOutcome;

bool chunk_file_recognize(Bytes start);
// Reads the header.
[[nodiscard]] Error *chunk_reader_init(ChunkReader *reader, Input *input);
void chunk_reader_deinit(ChunkReader *reader);
// Points `columns` at the next chunk.
ChunkOutcome chunk_reader_next(ChunkReader *reader);
