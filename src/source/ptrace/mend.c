#include "source/ptrace/mend.h"

#include <errno.h>
#include <signal.h>

#include "base/clock.h"
#include "process/procfs.h"

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))
#define IGNORED_BY_DEFAULT                                                                         \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))

typedef struct {
    uint64_t pending; // and not blocked
    uint64_t ignored;
} SignalSets;

static uint64_t set_in(const char *status, const char *label) {
    const char *line = strstr(status, label);
    return line ? strtoull(line + strlen(label), NULL, 16) : 0;
}

static SignalSets read_signals(pid_t tid) {
    SCOPED_VECTOR Buffer text = {0};
    error_free(procfs_read(tid, "status", &text));
    const char *status = buffer_as_string(&text);
    return (SignalSets){
        (set_in(status, "\nSigPnd:") | set_in(status, "\nShdPnd:")) & ~set_in(status, "\nSigBlk:"),
        set_in(status, "\nSigIgn:") | (IGNORED_BY_DEFAULT & ~set_in(status, "\nSigCgt:"))};
}

static bool has_effect(pid_t tid, int signal) {
    return signal && !(read_signals(tid).ignored & SIGNAL_BIT(signal));
}

static void resume(const Mender *mender, pid_t tid, int signal) {
    stop_request(mender->phase == MEND_NONE ? PTRACE_CONT : PTRACE_SYSCALL, tid, signal);
}

static void repeat_call(Mender *mender, Stopped *stopped) {
    mender->phase = MEND_REWOUND;
    mender->pc = registers_pc(&stopped->registers);
    mender->sp = registers_sp(&stopped->registers);
    mender->result = stopped->result;
    mender->call = stopped->call;
    stopped_rewind(stopped);
}

// The time already waited is not known, so the limit counts from the first interruption.
static void mend_wait(Mender *mender, pid_t pid, Stopped *stopped) {
    uint64_t now = clock_now();
    if (mender->phase == MEND_NONE) {
        TimeLimit limit = syscall_time_limit(pid, stopped);
        mender->deadline = limit.duration ? now + limit.duration : 0;
        mender->timed_out = limit.result;
    }
    if (mender->deadline && now >= mender->deadline) {
        stopped_set_result(stopped, mender->timed_out);
        mender->phase = MEND_NONE;
    } else {
        repeat_call(mender, stopped);
    }
}

static bool has_failed(const Mender *mender, const Stopped *stopped) {
    return stopped->result == -EINTR && !stopped->restarts && syscall_can_repeat(&stopped->call) &&
           mender->failed_sp != registers_sp(&stopped->registers);
}

static void mend(Mender *mender, pid_t pid, Stopped *stopped, int signal) {
    bool failed = has_failed(mender, stopped);
    bool is_ours = failed && !has_effect(stopped->tid, signal);
    if (is_ours)
        syscall_complete(stopped, mender->phase == MEND_NONE ? &mender->asleep_in : &mender->call);
    mender->asleep_in = (Syscall){0};
    mender->gave_up = is_ours && stopped->lacks_first_argument;
    if (is_ours && !mender->gave_up) {
        mend_wait(mender, pid, stopped);
        return;
    }
    mender->phase = MEND_NONE;
    if (failed && ARCH_HOST == ARCH_AARCH64)
        mender->failed_sp = registers_sp(&stopped->registers);
    if (stopped->lacks_first_argument)
        return;
    if (syscall_fill_was_cut(stopped) && !has_effect(stopped->tid, signal)) {
        mender->deadline = 0;
        repeat_call(mender, stopped);
    }
    mender->remainder = remainder_create(pid, stopped);
    if (mender->remainder && has_effect(stopped->tid, signal))
        remainder_destroy(TAKE(mender->remainder));
}

void mender_resume(Mender *mender, pid_t pid, Stopped *stopped, int signal) {
    if (mender->phase != MEND_REWOUND) {
        mend(mender, pid, stopped, signal);
    } else if (has_effect(stopped->tid, signal)) {
        // The program may be waiting for just this signal to end the call.
        stopped_undo_rewind(stopped, mender->result);
        mender->phase = MEND_NONE;
        mender->failed_sp = ARCH_HOST == ARCH_AARCH64 ? mender->sp : 0;
    }
    if (!mender->remainder)
        resume(mender, stopped->tid, signal);
}

void mender_on_syscall_stop(Mender *mender, const Stopped *stopped) {
    if (mender->phase == MEND_REWOUND && registers_pc(&stopped->registers) == mender->pc) {
        mender->phase = MEND_IN_CALL;
    } else if (mender->phase == MEND_IN_CALL && stopped->result == -EINTR) {
        // This stop has used up any interrupt of ours.
        mender->phase = MEND_RETURNED;
        stop_request(PTRACE_INTERRUPT, stopped->tid, 0);
    } else {
        mender->phase = MEND_NONE;
    }
    resume(mender, stopped->tid, 0);
}

void mender_attend(Mender *mender, pid_t tid, uint64_t now) {
    if (mender->phase == MEND_IN_CALL && mender->deadline && now >= mender->deadline)
        stop_request(PTRACE_INTERRUPT, tid, 0);
    if (!mender->remainder)
        return;
    SignalSets signals = read_signals(tid);
    if (signals.pending & ~signals.ignored || remainder_advance(mender->remainder))
        mender_release(mender, tid);
}

void mender_release(Mender *mender, pid_t tid) {
    if (mender->remainder)
        stop_request(PTRACE_CONT, tid, 0);
    remainder_destroy(mender->remainder);
    *mender = (Mender){0};
}
