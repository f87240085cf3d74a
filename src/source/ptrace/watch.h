// Follows a thread from call to call, so that it is not interrupted inside a fragile one.
//
// A write that was cut short cannot be mended: whoever wrote the rest, there would be a moment at
// which our death left the thread with a false count. But a watched thread needs no stop there. It
// cannot leave the call without us, and its registers are those that it entered with.
//
// Watching costs two stops a call, so it lasts only while the thread has credit. Fragile calls give
// plenty. Samples give a little, which is enough for a thread that seldom makes a call.
#pragma once

#include "source/ptrace/stop.h"

typedef struct {
    unsigned credit;
    bool on;      // it will stop at its next entry or exit
    bool in_call; // that it was seen to enter
    bool fragile;
    Stopped entry;
    Syscall judged; // the last call that was found fragile
    unsigned reuses_left;
} Watch;

// Credit for the next few dozen calls.
void watch_closely(Watch *watch);
void watch_on_exec(Watch *watch, pid_t tid);
// At a stop that we asked for, which may have come in a fragile call that was not watched.
void watch_on_interrupt(Watch *watch, const Stopped *stopped);
void watch_on_call(Watch *watch, const Stopped *stopped, bool entering);
bool watch_has_credit(const Watch *watch);

static inline bool watch_forbids_interrupt(const Watch *watch) {
    return watch->in_call && watch->fragile;
}
