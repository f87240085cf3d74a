// Which streams a recording needs, with their events' attributes and the sizes of their rings.
#pragma once

#include "source/perf/streams.h"

void streams_plan(Streams *streams, const SamplingOptions *options, int program);
// The bytes of one CPU's rings.
size_t streams_ring_bytes(const Streams *streams);
// Halves the ring that can best afford it. False if all are at their least.
bool streams_shrink_a_ring(Streams *streams);
