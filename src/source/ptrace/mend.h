// Prepares a stopped thread so that its system call goes on as if there had been no stop.
//
// Our interrupts, and signals that an untraced thread would never have been sent, make some calls
// fail with EINTR or return early. Such a call is made again. Each change to the thread is a single
// request, so wherever we may be killed it either makes the call or sees the kernel's own result.
#pragma once

#include "source/ptrace/syscalls.h"

typedef enum {
    MEND_NONE,
    MEND_REWOUND,  // it is about to make the call again
    MEND_IN_CALL,  // and we will see it return
    MEND_RETURNED, // it was interrupted once more, and the stop that says why comes next
} MendPhase;

typedef struct {
    MendPhase phase;
    uint64_t pc;       // just after the call
    int64_t result;    // that it had
    uint64_t deadline; // of its time limit, or 0
    int64_t timed_out;
    // A handler has cut a call short there. An aarch64 thread that returns from the handler looks
    // as if it were leaving that call, whose result must not be taken for our doing.
    uint64_t handled_sp;
    bool handler_returned;
} Mender;

// For any stop but a call's entry or exit, an event of the process's life, or job control.
// `signal` is the one that will be passed on.
void mender_on_stop(Mender *mender, pid_t pid, Stopped *stopped, int signal);
void mender_on_call(Mender *mender, const Stopped *stopped, bool entering);

// When the thread must be interrupted, to end a repeated call whose time is up.
static inline uint64_t mender_time_limit(const Mender *mender) {
    return mender->phase == MEND_IN_CALL && mender->deadline ? mender->deadline : UINT64_MAX;
}

// The thread must be resumed with PTRACE_SYSCALL, and an interrupt would only undo the work.
static inline bool mender_is_busy(const Mender *mender) {
    return mender->phase != MEND_NONE;
}
