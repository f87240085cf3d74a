// The profiler's own tracker, unwinder and names, driven one stack at a time.
#pragma once

#include "library/processes.h"
#include "library/trace.h"

struct spoor_unwinder {
    Processes processes;
    UnwindCache *rules;
    NameCache names;
    bool is_spoiled; // a call ran out of memory halfway through changing it

    // The latest walk.
    TrackedProcess *process;
    UnwindTarget target;
    UnwindResult walk;
    VECTOR(UnwindFrame) room;
};

typedef Error *UnwinderCall(spoor_unwinder *unwinder, void *context);

// Runs `call` under a memory guard, unless the unwinder is in no state for it.
[[nodiscard]] Error *unwinder_run(spoor_unwinder *unwinder, UnwinderCall *call, void *context);

// A `depth_limit` of 0 stands for the default.
[[nodiscard]] Error *unwinder_walk(spoor_unwinder *unwinder, pid_t pid, const Registers *registers,
                                   const StackCopy *stack, size_t depth_limit);
spoor_end unwinder_end(const spoor_unwinder *unwinder);
// The latest walk with names, less its innermost `skip` frames.
spoor_trace *unwinder_trace(spoor_unwinder *unwinder, size_t skip);
