// What the loader has told the program, and the kernel's fields that this lets it read.
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "source/bpf/shared.h"

// The loader sets these, and the verifier drops the code that they rule out.
const volatile KernelLayout layout;
const volatile __u64 interval;
const volatile __u32 stack_limit, ring_size, ring_count;
const volatile __u32 pid_namespace; // the profiler's, or 0 for the initial one
const volatile bool follows_pids, takes_switches;

#define READ_KERNEL(type, address)                                                                 \
    ({                                                                                             \
        type value_;                                                                               \
        bpf_probe_read_kernel(&value_, sizeof value_, (void *)(address));                          \
        value_;                                                                                    \
    })
#define FIELD(type, object, field) READ_KERNEL(type, (object) + layout.field)
// Far cheaper to verify and to run, but only for an object whose type the verifier knows.
#define OWN_FIELD(type, object, field) (*(type *)((char *)(object) + layout.field))
