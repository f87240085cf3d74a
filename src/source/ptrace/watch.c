#include "source/ptrace/watch.h"

#include <unistd.h>

#include "source/ptrace/syscalls.h"

// A sample earns 1.
enum { CALL_COST = 16, CLOSE_CREDIT = 64 * CALL_COST, FIRST_CREDIT = 128 * CALL_COST };

// A verdict of fragile is kept for so many more calls like it, as a stale one costs only time.
enum { VERDICT_REUSES = 16 };

void watch_closely(Watch *watch) {
    watch->credit = MAX(watch->credit, CLOSE_CREDIT);
}

// A stage of a pipeline may be writing before its first sample.
void watch_on_exec(Watch *watch, pid_t tid) {
    if (descriptor_blocks(tid, STDOUT_FILENO))
        watch->credit = FIRST_CREDIT;
}

void watch_on_interrupt(Watch *watch, const Stopped *stopped) {
    watch->credit += watch->credit < CLOSE_CREDIT;
    if (watch->on || !syscall_may_fall_short(&stopped->call))
        return;
    Stopped whole = *stopped;
    if ((whole.restarts || stopped_recover_argument(&whole)) &&
        syscall_is_fragile(whole.tid, &whole.call))
        watch_closely(watch);
}

static bool is_fragile(Watch *watch, const Stopped *stopped) {
    const Syscall *call = &stopped->call;
    const Syscall *judged = &watch->judged;
    if (watch->reuses_left && call->number == judged->number &&
        call->arguments[0] == judged->arguments[0] && call->arguments[2] == judged->arguments[2]) {
        watch->reuses_left--;
        return true;
    }
    if (!syscall_is_fragile(stopped->tid, call))
        return false;
    watch->judged = *call;
    watch->reuses_left = VERDICT_REUSES;
    return true;
}

void watch_on_call(Watch *watch, const Stopped *stopped, bool entering) {
    if (!entering) {
        watch->credit -= MIN(watch->credit, CALL_COST);
        return;
    }
    watch->entry = *stopped;
    watch->fragile = is_fragile(watch, stopped);
    if (watch->fragile)
        watch_closely(watch);
}

bool watch_has_credit(const Watch *watch) {
    return watch->credit >= CALL_COST;
}
