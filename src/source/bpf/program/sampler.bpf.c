// Runs at each sample: drops those of other programs, and sends the registers, the kernel's frames
// and the live part of the stack to a ring. It must pass the verifier of Linux 5.15.
//
// Verifying it is part of every start-up. The verifier follows each path through inlined code, but
// checks a global function only once, and knows its pointer arguments only as "may be null".
#include "source/bpf/program/budget.h"
#include "source/bpf/program/identity.h"
#include "source/bpf/program/live_stack.h"
#include "source/bpf/program/sending.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

__u64 lost;

// Whether to take this sample at all.
__noinline int plan_sample(Sample *sample, __u64 period, __u64 ring_fill) {
    CpuState *cpu = own_state();
    bool is_switch = takes_switches && period == 1;
    if (!sample || !cpu || (is_switch && !can_afford_switch(cpu, sample->time)))
        return false;
    find_user_stack(sample);
    sample->until_waking = (__s64)(ring_size / 2 - ring_fill);
    // A stack that is not noted at a switch is read later, so those give way to samples.
    if (is_switch)
        return ring_fill < ring_size / 16 * CROWDED_SIXTEENTHS;
    sample->weight = period * thinning(cpu, ring_fill, sample->stack.size);
    return sample->weight != 0;
}

SEC("perf_event")
int take_sample(Interrupted *interrupted) {
    Sample sample = {};
    if (!identify(&sample))
        return 0;
    void *ring = own_ring();
    if (!plan_sample(&sample, interrupted->period, bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA)))
        return 0;
    if (send(interrupted, ring, &sample))
        measure_cost(&sample);
    else
        __sync_fetch_and_add(&lost, 1);
    return 0;
}
