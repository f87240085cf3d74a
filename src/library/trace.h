// From a walk's addresses to a spoor_trace, and from that to text.
#pragma once

#include <inttypes.h>
#include <spoor/spoor.h>

#include "base/arena.h"
#include "process/tracker.h"

#define FRAME_HEAD "#%-3zu 0x%016" PRIx64 " in "
#define FRAME_OFFSET "+0x%" PRIx64 ")"
#define TRUNCATED_LINE "[truncated: there are more callers]\n"

// The inline chains of addresses that were named before. A zeroed cache is empty.
typedef struct {
    Map chains; // by binary and link-time address
    Arena storage;
} NameCache;

void name_cache_deinit(NameCache *cache);

// Sets everything but `end`.
spoor_trace *trace_create(NameCache *cache, const TrackedProcess *process,
                          const UnwindFrame *frames, size_t count);

// If there are more than `limit` frames, those in the middle are left out.
void trace_format(const spoor_trace *trace, size_t limit, Buffer *text);
