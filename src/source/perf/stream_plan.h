// Which streams a recording needs, with their events' attributes and the sizes of their rings.
#pragma once

#include "source/perf/streams.h"

void streams_plan(Streams *streams, const SamplingOptions *options, int program);
// Halves the ring that can best afford it. False if all are at their least.
bool streams_shrink_a_ring(Streams *streams);
