// Which thread is running, and whether it is one to sample.
#pragma once

#include "source/bpf/program/sample.h"

enum { PID_LEVEL_LIMIT = 32 };

__u64 followed[PID_LIMIT / 64];

// The kernel's struct upid.
typedef struct {
    int number;
    __u64 space;
} PidInNamespace;

// The task's number in the profiler's pid namespace, or 0.
__noinline int number_in_namespace(__u64 task) {
    __u64 pid = FIELD(__u64, task, task_pid);
    __u32 deepest = FIELD(__u32, pid, pid_level);
    for (__u32 level = 1; pid_namespace && level <= PID_LEVEL_LIMIT && level <= deepest; level++) {
        PidInNamespace own = FIELD(PidInNamespace, pid + level * sizeof own, pid_numbers);
        if (FIELD(__u32, own.space, namespace_inode) == pid_namespace)
            return own.number;
    }
    return 0;
}

static __always_inline __u32 pid_of(__u64 task) {
    return pid_namespace ? number_in_namespace(FIELD(__u64, task, task_leader))
                         : FIELD(int, task, task_tgid);
}

static __always_inline __u64 *word_of(__u32 pid) {
    return &followed[pid % PID_LIMIT / 64];
}

static __always_inline bool is_followed(__u32 pid) {
    return *word_of(pid) >> pid % 64 & 1;
}

// A child is followed if its parent is, which also clears what an earlier owner of its pid left.
SEC("raw_tp/sched_process_fork")
int inherit(struct bpf_raw_tracepoint_args *context) {
    __u32 child = pid_of(context->args[1]);
    bool wanted = is_followed(pid_of(context->args[0]));
    __u64 bit = 1ULL << child % 64;
    if (child && wanted != is_followed(child))
        __sync_fetch_and_add(word_of(child), wanted ? bit : -bit);
    return 0;
}

// Whether the running thread is one to sample.
__noinline int identify(Sample *sample) {
    __u64 ids = bpf_get_current_pid_tgid();
    __u32 pid = pid_namespace ? pid_of(bpf_get_current_task()) : ids >> 32;
    if (!sample || !pid || (follows_pids && !is_followed(pid)))
        return false;
    sample->time = bpf_ktime_get_ns();
    sample->pid = pid;
    sample->tid = pid_namespace ? (__u32)number_in_namespace(bpf_get_current_task()) : (__u32)ids;
    return true;
}
