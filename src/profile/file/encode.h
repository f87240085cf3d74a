// Turns the rows that a profile gained since the last call into chunks. Its two halves have an
// encoder each, so that two threads can do this.
#pragma once

#include "profile/file/chunk.h"
#include "profile/file/history.h"

typedef struct {
    // Takes over the chunk's columns, and leaves it empty.
    void (*take)(void *context, Chunk *chunk);
    void *context;
} ChunkSink;

// Both encoders start out zeroed.
typedef struct {
    StackHistory history;
    U64Vector note_counts;
    U64Vector process_stamps, thread_stamps;  // of their text as written, to notice a change
    size_t modules, mappings, frames, stacks; // how many were written
    size_t samples;                           // whoever removes samples that were written sets this
} StackEncoder;

typedef struct {
    NameHistory history;
    U32Vector origins;
    size_t texts, functions, calls, turns;
} NameEncoder;

void stack_encoder_deinit(StackEncoder *encoder);
void name_encoder_deinit(NameEncoder *encoder);

void encode_stacks(StackEncoder *encoder, const Profile *profile, const ChunkSink *sink);
// The frames and modules that these names are for must be earlier in the file.
void encode_names(NameEncoder *encoder, const Names *names, const ChunkSink *sink);
// Marks the file as whole.
void encode_end(const ChunkSink *sink);
