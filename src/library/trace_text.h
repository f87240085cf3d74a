// A spoor_trace as it is printed.
#pragma once

#include <inttypes.h>
#include <spoor/spoor.h>

#include "base/buffer.h"

#define FRAME_HEAD "#%-3zu 0x%016" PRIx64 " in "
#define FRAME_OFFSET "+0x%" PRIx64 ")"
#define TRUNCATED_LINE "[truncated: there are more callers]\n"

// If there are more than `limit` frames, those in the middle are left out.
void trace_format(const spoor_trace *trace, size_t limit, Buffer *text);
