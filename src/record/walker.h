// Finds the user stack of a sample, and says honestly how it ends.
#pragma once

#include "record/builder.h"
#include "record/stitch.h"

typedef struct {
    UnwindCache *cache;
    UnwindResult walk; // the latest
    bool stitches;
    Stitcher stitcher;
} Walker;

void walker_init(Walker *walker, size_t frame_limit, bool stitches);
void walker_deinit(Walker *walker);

// The result points into the walker and the event.
SampledStack walker_walk(Walker *walker, Tracker *tracker, TrackedThread *thread,
                         const SampleEvent *event, uint64_t time);
