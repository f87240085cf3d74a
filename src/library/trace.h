// From a walk's addresses to a spoor_trace.
#pragma once

#include <spoor/spoor.h>

#include "base/arena.h"
#include "process/tracker.h"

// The inline chains of addresses that were named before. A zeroed cache is empty.
typedef struct {
    Map chains; // by binary and link-time address
    Arena storage;
} NameCache;

void name_cache_deinit(NameCache *cache);

// Sets everything but `end`.
spoor_trace *trace_create(NameCache *cache, const TrackedProcess *process,
                          const UnwindFrame *frames, size_t count);
