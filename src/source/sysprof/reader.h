// Splits a Sysprof capture into its frames, and never waits for more than the next one.
#pragma once

#include "base/cursor.h"
#include "base/input.h"
#include "format/sysprof.h"

typedef struct {
    Input *input;
    SysprofHeader header; // as in the file
    bool swapped;         // the file is in the other byte order
    size_t current_size;
    char *problem; // why the frames ended early, or null
} SysprofReader;

bool sysprof_recognize(Bytes start);

[[nodiscard]] Error *sysprof_reader_init(SysprofReader *reader, Input *input);
void sysprof_reader_deinit(SysprofReader *reader);

// The next whole frame, valid until the next call, or nothing at the end.
Bytes sysprof_reader_next(SysprofReader *reader);
// Whether sysprof_reader_next would not have to wait.
bool sysprof_reader_is_ready(const SysprofReader *reader);

// The frame's header in our byte order, and a cursor over the rest.
SysprofFrame sysprof_reader_parse(const SysprofReader *reader, Bytes frame, Cursor *body);
// The capture's start in ns since 1970, or 0.
uint64_t sysprof_reader_start_clock(const SysprofReader *reader);
uint64_t sysprof_reader_start_time(const SysprofReader *reader);
