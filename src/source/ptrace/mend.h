// Resumes a stopped thread so that its system call goes on as if there had been no stop.
//
// Our interrupts, and signals that an untraced thread would never have been sent, make some calls
// fail with EINTR or return early. Such a call is made again, or finished for the thread. Wherever
// we may be killed, the thread's registers are fit for it to run on.
#pragma once

#include "source/ptrace/remainder.h"
#include "source/ptrace/syscalls.h"

typedef enum {
    MEND_NONE,
    MEND_REWOUND,  // it is about to make the call again
    MEND_IN_CALL,  // and we will see it return
    MEND_RETURNED, // it was interrupted once more, and the stop that says why comes next
} MendPhase;

typedef struct {
    MendPhase phase;
    Syscall call;
    uint64_t pc, sp;   // just after the call
    int64_t result;    // that it had
    uint64_t deadline; // of its time limit, or 0
    int64_t timed_out;
    // A handler has made a call fail. Where the kernel does not say that a thread is merely
    // returning from a handler, that EINTR must not be taken for ours.
    uint64_t failed_sp;
    Syscall asleep_in;    // set it before stopping a sleeper
    bool gave_up;         // the last call that was interrupted could not be made again
    Remainder *remainder; // the thread is held until this is written

} Mender;

// For any stop but an event of the process's life or of job control. `signal` is passed on.
void mender_resume(Mender *mender, pid_t pid, Stopped *stopped, int signal);
void mender_on_syscall_stop(Mender *mender, const Stopped *stopped);
// Call it now and then, and when the remainder's descriptor has room. A held thread is let go
// once its write is over or a signal wants it.
void mender_attend(Mender *mender, pid_t tid, uint64_t now);
// Forgets the call, and lets the thread go if it is held.
void mender_release(Mender *mender, pid_t tid);

// An interrupt now would only undo the work.
static inline bool mender_is_busy(const Mender *mender) {
    return mender->phase != MEND_NONE || mender->remainder;
}
