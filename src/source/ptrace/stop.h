// One thread under ptrace: seizing it, waiting for it, and its registers while it is stopped.
//
// Stops are only ever peeked at. A signal whose stop was not consumed is still delivered if the
// tracer dies, so killing spoor loses none.
#pragma once

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/types.h>

#include "base/error.h"
#include "unwind/arch.h"

typedef struct {
    pid_t tid;
    bool dead;
    int event;  // PTRACE_EVENT_*, or 0
    int signal; // STOP_SYSCALL at the entry and exit of a system call
} Stop;

enum { STOP_SYSCALL = 0x85, SYSCALL_ARGUMENTS = 6 };

static inline bool stop_is_job_control(const Stop *stop) {
    return stop->event == PTRACE_EVENT_STOP && stop->signal != SIGTRAP;
}

// The error says why the thread cannot be traced, and what would allow it.
[[nodiscard]] Error *stop_seize(pid_t tid, long options);
// Of one of the calling thread's tracees, or of any if `tid` is 0. It does not wait.
bool stop_peek(pid_t tid, Stop *stop);
bool stop_is_ours(pid_t tid);
// Has it reported no more. A dead tracee goes to its real parent.
void stop_dismiss(const Stop *stop);
// Returns once the kernel has let go of the tracees of a thread that was joined.
void stop_await_release(pid_t tracer);

static inline bool stop_request(enum __ptrace_request request, pid_t tid, long data) {
    return ptrace(request, tid, nullptr, (void *)data) == 0;
}

// What comes with an event, such as a newborn's id.
long stop_message(pid_t tid);
bool stop_is_call_entry(const Stop *stop);

// A system call, in the numbers of its caller's architecture.
typedef struct {
    Arch arch;
    int64_t number; // -1 for none
    uint64_t arguments[SYSCALL_ARGUMENTS];
} Syscall;

typedef struct {
    pid_t tid;
    Registers registers;
    Syscall call; // that it is on its way out of
    int64_t result;
    bool restarts; // the call was interrupted, and the kernel will make it again
} Stopped;

bool stopped_read(pid_t tid, Stopped *stopped);
// On aarch64 a call's result has replaced its first argument, until this fetches it. Not for the
// stop of a signal that has an effect, as that signal would be garbled if we were killed meanwhile.
bool stopped_recover_argument(Stopped *stopped);
void stopped_set_result(Stopped *stopped, int64_t result);
// Has the thread make its call again, with the same arguments.
void stopped_rewind(Stopped *stopped);
// Takes that back, so that the call gives `result`.
void stopped_undo_rewind(Stopped *stopped, int64_t result);
// At the entry of a call: has the thread step back and enter it anew, where that is safe.
void stopped_postpone(const Stopped *stopped);

// What /proc shows of a thread that is off the CPU: its call, and too few registers for some
// stacks. False if it is running.
bool sleeping_read(pid_t tid, Syscall *call, Registers *registers);
