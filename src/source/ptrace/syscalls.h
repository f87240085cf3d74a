// What a stop does to each system call, and what can be done about it.
#pragma once

#include "source/ptrace/stop.h"

// It spends its time waiting: a thread that leaves it from a run queue has just woken.
bool syscall_waits(const Syscall *call);
// It may have moved some of its data, and would then return early if it were interrupted.
bool syscall_may_fall_short(const Syscall *call);
// So it is with this very call: it is large, and it blocks on a pipe, a socket or a terminal.
bool syscall_is_fragile(pid_t tid, const Syscall *call);
// After EINTR, making it again is as if nothing had happened, but for its time limit.
bool syscall_can_repeat(const Syscall *call);
// It is a read, or asks for random bytes, and has given fewer than were wanted.
bool syscall_read_less(const Stopped *stopped);
// Such a call only fills its buffer with zeros or random bytes, so it can start afresh.
bool syscall_fills(pid_t tid, const Syscall *call);
// It is a pipe, a socket or a terminal on which a call may wait.
bool descriptor_blocks(pid_t tid, uint64_t fd);

typedef struct {
    uint64_t duration; // 0 for none
    int64_t result;    // when it is up
} TimeLimit;

// For a call that has failed with EINTR.
TimeLimit syscall_time_limit(pid_t pid, const Stopped *stopped);
