// Fetches a stack's copy ahead of the walk. A copy is seldom in this CPU's cache, and each frame's
// place depends on the one before, so the misses would come one by one. A stack's outer frames
// mostly lie where they did at its last walk, and there one line a frame is enough.
#pragma once

#include "unwind/unwind.h"

// The low halves of the stack pointers that a walk met, innermost first.
typedef struct {
    uint32_t count;
    uint32_t sp[127];
} Trail;

// A zeroed one follows no trail.
typedef struct {
    const uint32_t *at, *ahead, *end; // on the trail: the walk, and the fetching
    uint64_t streamed;                // how far into the copy every line has been asked for
} Scout;

static inline Scout scout_on(const Trail *trail) {
    return (Scout){trail->sp, trail->sp, trail->sp + trail->count};
}

static inline void trail_record(Trail *trail, const UnwindResult *walk) {
    trail->count = (uint32_t)MIN(walk->count, COUNT_OF(trail->sp));
    for (size_t index = 0; index < trail->count; index++)
        trail->sp[index] = (uint32_t)walk->frames[index].sp;
}

// Called with each frame's sp in turn.
static inline void scout_advance(Scout *scout, const StackCopy *copy, uint64_t sp) {
    enum { LINE = 64, STREAMED_AHEAD = 1536, FRAMES_AHEAD = 4, RETURN_ADDRESS = 8 };
    while (scout->at < scout->end && (int32_t)(*scout->at - (uint32_t)sp) < 0)
        scout->at++;
    if (scout->at == scout->end || *scout->at != (uint32_t)sp) {
        uint64_t offset = sp - copy->start;
        uint64_t end = MIN(offset + STREAMED_AHEAD, copy->bytes.size);
        for (offset = MAX(offset, scout->streamed); offset < end; offset += LINE)
            prefetch(copy->bytes.data + offset);
        scout->streamed = offset;
    }
    scout->ahead = MAX(scout->ahead, scout->at);
    for (int count = 0; count < FRAMES_AHEAD && scout->ahead < scout->end; count++) {
        uint32_t offset = *scout->ahead++ - RETURN_ADDRESS - (uint32_t)copy->start;
        if (offset < copy->bytes.size)
            prefetch(copy->bytes.data + offset);
    }
}
