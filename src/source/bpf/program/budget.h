// Keeps the cost of copying within a share of each CPU's time.
#pragma once

#include "source/bpf/program/sample.h"

enum {
    // Up to this size a copy is cheaper than the interrupt, and is never thinned out.
    SMALL_COPY = 32 << 10,
    // Copying may take one part in this many of a CPU's time.
    COST_SHARE = 50,
    FIRST_PAGE_COST = 300,
    // A ring wakes its reader when half full. If it gets this full, the reader is falling behind.
    CROWDED_SIXTEENTHS = 11,
    SWITCH_CREDIT_LIMIT = 2000000,
};

typedef struct {
    __u64 page_cost; // ns, as lately measured
    __u64 phase;     // in 2^-32 of a sample
    __s64 switch_credit;
    __u64 switch_time;
} CpuState;

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, CpuState);
} cpu_states SEC(".maps");

// One in k is taken, with k times the weight. As k depends on nothing but this stack's size and
// the past, deep and shallow stacks keep their shares.
static __always_inline __u64 thinning(CpuState *cpu, __u64 ring_fill, __u64 size) {
    if (size <= SMALL_COPY)
        return 1;
    __u64 cost = size / COPY_PAGE * (cpu->page_cost ? cpu->page_cost : FIRST_PAGE_COST);
    __u64 sixteenths_full = ring_fill * 16 / ring_size;
    __u64 k = 1 + cost * COST_SHARE / interval;
    if (sixteenths_full >= CROWDED_SIXTEENTHS)
        k <<= (sixteenths_full - CROWDED_SIXTEENTHS + 1) % 8;
    cpu->phase = (__u32)cpu->phase + ((1ULL << 32) + k - 1) / k;
    return cpu->phase >> 32 ? k : 0;
}

static __always_inline CpuState *own_state(void) {
    return bpf_map_lookup_elem(&cpu_states, &(__u32){0});
}

// A virtual CPU may be taken away in mid-copy, so one measurement can only move the mean so far.
__noinline int measure_cost(const Sample *sample) {
    if (!sample || (sample->weight && sample->stack.size <= SMALL_COPY))
        return 0;
    CpuState *cpu = own_state();
    __u64 elapsed = bpf_ktime_get_ns() - sample->time;
    if (cpu && !sample->weight) {
        cpu->switch_credit -= elapsed;
    } else if (cpu) {
        __u64 mean = cpu->page_cost ? cpu->page_cost : FIRST_PAGE_COST;
        __u64 cost = elapsed / (sample->stack.size / COPY_PAGE);
        cpu->page_cost = (7 * mean + (cost < 8 * mean ? cost : 8 * mean)) / 8;
    }
    return 0;
}

static __always_inline bool can_afford_switch(CpuState *cpu, __u64 time) {
    __s64 credit = cpu->switch_credit + (time - cpu->switch_time) / COST_SHARE;
    cpu->switch_credit = credit < SWITCH_CREDIT_LIMIT ? credit : SWITCH_CREDIT_LIMIT;
    cpu->switch_time = time;
    return credit > 0;
}
