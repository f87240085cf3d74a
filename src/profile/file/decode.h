// Adds the rows of one chunk after another to a profile. It trusts nothing in them.
#pragma once

#include "profile/file/chunk.h"
#include "profile/file/history.h"

typedef struct {
    Profile *profile;
    StackHistory stacks;
    NameHistory names;
    bool ended; // the mark of a whole file was met
} Decoder;

void decoder_deinit(Decoder *decoder);
// False if a row makes no sense. The rows before it are kept.
bool decode_chunk(Decoder *decoder, Cursor columns[COLUMN_COUNT]);
