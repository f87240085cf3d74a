// Backtraces of this process, with names.
#pragma once

#include "library/unwinder.h"

typedef struct {
    Registers registers; // of a frame that is still on the stack
    size_t skip, depth_limit;
    spoor_trace **trace;
} OwnTrace;

// For an OwnTrace.
UnwinderCall own_trace_walk;
