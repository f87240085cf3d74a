// The processes whose stacks a library user brings. Nobody tells us of their changes, so what is
// known of a live one is checked against each stack.
#pragma once

#include <spoor/spoor.h>

#include "process/tracker.h"

typedef struct {
    Tracker tracker;
    Map knowledge; // by pid
    uint64_t sweep_time;
    ProcMaps maps; // scratch
} Processes;

void processes_init(Processes *processes, Finder *finder);
void processes_deinit(Processes *processes);

[[nodiscard]] Error *processes_describe(Processes *processes, pid_t pid,
                                        const spoor_mapping *mappings, size_t count);
void processes_forget(Processes *processes, pid_t pid);

// The process as last known, or else as /proc shows it.
[[nodiscard]] Error *processes_get(Processes *processes, pid_t pid, TrackedProcess **process);
// If the mappings that this walk relied on are out of date, replaces `*process` and returns true.
bool processes_update(Processes *processes, const UnwindResult *walk, TrackedProcess **process);
