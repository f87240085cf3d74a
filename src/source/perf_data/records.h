// The records of one perf.data stream, in the order they were written, with compression undone.
// A record stays valid until it is released: in place for a mapped file, else in a shared block.
#pragma once

#include "base/input.h"

typedef struct RecordBlock RecordBlock;

typedef struct {
    Bytes bytes;
    RecordBlock *block; // null where it lies in the mapped file
} StoredRecord;

typedef struct {
    Input *input;
    uint64_t end; // of the records in the input
    enum { RECORDS_OPEN, RECORDS_ENDED, RECORDS_CUT_SHORT, RECORDS_DAMAGED } state;
    size_t held; // bytes of blocks that are in use

    struct ZSTD_DCtx_s *decompressor;
    Bytes compressed;      // what is left of the present compressed record
    size_t record_size;    // of that record, to step over it afterwards
    bool may_have_more;    // the decompressor filled its room, and may hold output back
    RecordBlock *copies;   // the block being filled with a stream's records, and
    RecordBlock *inflated; // the one being filled by the decompressor
    RecordBlock *spare;
} RecordReader;

// Every record must have been released.
void record_reader_deinit(RecordReader *reader);
// False at the end, and `state` says why.
bool record_reader_next(RecordReader *reader, StoredRecord *record);
// Takes null too.
void record_block_release(RecordBlock *block);
