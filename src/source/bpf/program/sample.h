// One sample, as it is planned step by step.
#pragma once

#include "source/bpf/program/go_stacks.h"

enum { CHUNK = 8 * COPY_PAGE }; // as much as is copied at once

typedef struct {
    __u64 start, size;
    bool reaches_top;
} Extent;

typedef struct {
    __u64 time, weight;
    __u32 pid, tid;
    __u64 registers;    // where the user's are saved, or 0
    __s64 until_waking; // how much more the ring may hold before its reader is due
    Extent stack;
    GoStacks go;
    __u64 other_offset, other_size; // as in the record
    __u64 span;                     // of both copies there
} Sample;

// The kernel's struct bpf_perf_event_data.
typedef struct {
    __u64 saved[SAVED_COUNT];
    __u64 period;
} Interrupted;
