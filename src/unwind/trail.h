// Spares a walk the outer frames that it shares with the last walk of the same stack.
//
// An ordinary step depends only on its frame, the mappings and the two words that it reads. So once
// a walk meets a frame of the last one, it would find the same callers for as long as those words
// are unchanged. Unlike steps, checks of the words do not wait for each other's cache misses.
#pragma once

#include "unwind/stack_reader.h"

// The outermost frames of a walk.
typedef struct {
    uint64_t layout;
    Arch arch;
    uint32_t count;
    UnwindFrame frames[255];
} Trail;

// A zeroed one follows no trail.
typedef struct {
    const UnwindFrame *at, *end; // frames of the trail whose words are unchanged
    uint64_t streamed;           // how far into the copy every line has been asked for
} Scout;

Scout scout_on(const Trail *trail, uint64_t layout, Arch arch, const StackCopy *copy, uint64_t sp);
// Adds what the trail knows of the callers of `frame`, at most up to `last`. Gives the newest
// frame.
UnwindFrame *scout_follow(Scout *scout, UnwindFrame *frame, const UnwindFrame *last);
void trail_record(Trail *trail, uint64_t layout, Arch arch, const UnwindResult *walk);

static inline bool scout_is_near(const Scout *scout, uint64_t sp) {
    return scout->at != scout->end && sp >= scout->at->sp;
}

// A copy is seldom in this CPU's cache, and each frame's place depends on the one before.
static inline void scout_fetch_ahead(Scout *scout, const StackCopy *copy, uint64_t sp) {
    enum { LINE = 64, STREAMED_AHEAD = 1536 };
    uint64_t offset = sp - copy->start;
    uint64_t end = MIN(offset + STREAMED_AHEAD, copy->bytes.size);
    for (offset = MAX(offset, scout->streamed); offset < end; offset += LINE)
        prefetch(copy->bytes.data + offset);
    scout->streamed = offset;
}
