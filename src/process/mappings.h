// The tracker's part that turns a reported mapping into a region of a process.
#pragma once

#include "process/tracker.h"

void mappings_add(Tracker *tracker, TrackedProcess *process, const MapEvent *map, uint64_t time);
// Adds all that /proc lists for a live process now.
void mappings_read_again(Tracker *tracker, TrackedProcess *process, uint64_t time);
