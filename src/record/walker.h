// Finds the user stack of a sample, and says honestly how it ends.
#pragma once

#include "record/builder.h"

typedef struct {
    UnwindCache *cache;
    UnwindResult walk; // the latest
} Walker;

void walker_init(Walker *walker, size_t frame_limit);
void walker_deinit(Walker *walker);

// The result points into the walker and the event.
SampledStack walker_walk(Walker *walker, Tracker *tracker, TrackedThread *thread,
                         const SampleEvent *event, uint64_t time);
