#include "source/ptrace/mend.h"

#include <errno.h>
#include <signal.h>

#include "base/clock.h"
#include "process/procfs.h"

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal) - 1))
#define IGNORED_BY_DEFAULT                                                                         \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))

static uint64_t set_in(const char *status, const char *label) {
    const char *line = strstr(status, label);
    return line ? strtoull(line + strlen(label), nullptr, 16) : 0;
}

static bool has_effect(pid_t tid, int signal) {
    if (!signal)
        return false;
    SCOPED_VECTOR Buffer text = {};
    error_free(procfs_read(tid, "status", &text));
    const char *status = buffer_as_string(&text);
    uint64_t ignored =
        set_in(status, "\nSigIgn:") | (IGNORED_BY_DEFAULT & ~set_in(status, "\nSigCgt:"));
    return !(ignored & SIGNAL_BIT(signal));
}

static void repeat_call(Mender *mender, Stopped *stopped) {
    mender->phase = MEND_REWOUND;
    mender->pc = registers_pc(&stopped->registers);
    mender->result = stopped->result;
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

static void leave_to_handler(Mender *mender, const Stopped *stopped) {
    mender->handled_sp = ARCH_HOST == ARCH_AARCH64 ? registers_sp(&stopped->registers) : 0;
    mender->handler_returned = false;
}

static void mend(Mender *mender, pid_t pid, Stopped *stopped, int signal) {
    bool failed =
        stopped->result == -EINTR && !stopped->restarts && syscall_can_repeat(&stopped->call);
    bool suspect = failed || syscall_read_less(stopped);
    if (suspect && has_effect(stopped->tid, signal))
        leave_to_handler(mender, stopped);
    else if (suspect && mender->handled_sp != registers_sp(&stopped->registers) &&
             stopped_recover_argument(stopped)) {
        if (failed) {
            mend_wait(mender, pid, stopped);
            return;
        }
        if (syscall_fills(stopped->tid, &stopped->call)) {
            mender->deadline = 0;
            repeat_call(mender, stopped);
            return;
        }
    }
    mender->phase = MEND_NONE;
}

void mender_on_stop(Mender *mender, pid_t pid, Stopped *stopped, int signal) {
    if (mender->phase != MEND_REWOUND) {
        mend(mender, pid, stopped, signal);
    } else if (has_effect(stopped->tid, signal)) {
        // The program may be waiting for just this signal to end the call.
        stopped_undo_rewind(stopped, mender->result);
        mender->phase = MEND_NONE;
        leave_to_handler(mender, stopped);
    }
}

void mender_on_call(Mender *mender, const Stopped *stopped, bool entering) {
    if (entering && mender->handler_returned)
        mender->handled_sp = 0;
    mender->handler_returned = !entering && mender->handled_sp == registers_sp(&stopped->registers);

    if (mender->phase == MEND_REWOUND && registers_pc(&stopped->registers) == mender->pc) {
        mender->phase = MEND_IN_CALL;
    } else if (mender->phase == MEND_IN_CALL && stopped->result == -EINTR) {
        // This stop has used up any interrupt of ours.
        mender->phase = MEND_RETURNED;
        stop_request(PTRACE_INTERRUPT, stopped->tid, 0);
    } else {
        mender->phase = MEND_NONE;
    }
}
