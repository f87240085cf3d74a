// What a stop does to each system call, and what can be done about it.
#pragma once

#include "source/ptrace/stop.h"

// It spends its time waiting: a thread that leaves it from a run queue has just woken.
bool syscall_waits(const Syscall *call);
// It may have moved some of its data, and would then return early if it were interrupted.
bool syscall_may_fall_short(const Syscall *call);
// After EINTR, making it again is as if nothing had happened, but for its time limit.
bool syscall_can_repeat(const Syscall *call);
// It ended early while filling a buffer with zeros or random bytes, so it can start afresh.
bool syscall_fill_was_cut(const Stopped *stopped);

// Supplies a missing first argument if there is no doubt about it: from `seen`, the call that the
// thread slept in a moment ago, or as the process's only epoll descriptor.
void syscall_complete(Stopped *stopped, const Syscall *seen);

typedef struct {
    uint64_t duration; // 0 for none
    int64_t result;    // when it is up
} TimeLimit;

// For a call that has failed with EINTR.
TimeLimit syscall_time_limit(pid_t pid, const Stopped *stopped);

// A descriptor of our own for one of the process's, or -1.
int borrow_descriptor(pid_t pid, uint64_t fd);

typedef struct {
    uint64_t address, size;
} Span;

enum { SPAN_LIMIT = 1024 };

// The data of a call that writes to a descriptor and may wait until all of it has gone. Gives the
// number of spans, which is 0 for any other call.
size_t syscall_output(const Stopped *stopped, Span spans[SPAN_LIMIT]);
