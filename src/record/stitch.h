// Completes a truncated stack from what the same thread's earlier stacks showed.
//
// A frame is known by its address and its stack pointer. Every walk records who called whom. A
// stack is completed only if its outermost frames were seen together before, and each frame from
// there to the root has been seen several times and always with the same caller.
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "unwind/unwind.h"

typedef struct {
    UnwindFrame caller; // zeros for a root
    uint32_t sightings;
    bool ambiguous;
} StitchLink;

// A zeroed one is ready. Its memory is bounded: when full, it starts afresh.
typedef struct {
    VECTOR(StitchLink) links;
    Map by_frame;
} Stitcher;

void stitcher_deinit(Stitcher *stitcher);

// Learns from the walk, and completes it in place if that is safe. Only walks with the same
// `owner`, which stands for one thread of one program, are compared.
bool stitcher_complete(Stitcher *stitcher, uint64_t owner, UnwindResult *walk);
