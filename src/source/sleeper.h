// The stack of a single thread that nobody traces, with as little disturbance as can be.
#pragma once

#include "source/event.h"

// Both deliver EVENT_SAMPLEs of weight 0, so that the stack becomes the thread's last one, for
// EVENT_REPEAT to charge. After a failure the last stack must not be charged.

typedef struct {
    uint64_t pc, sp;
} SleepSite;

// For a thread that is asleep: its stack is read through /proc, with no stop. Only if that walk
// lacks registers, and no data in transit is at stake, is the thread stopped for a moment; it then
// runs just long enough to go back to sleep, and a wait such as epoll_wait starts its time limit
// again. So call this once per sleep. False if the thread runs, or may not be read.
//
// Going back to sleep looks like a new sleep, so a stop is noted in `*stopped_at`, and the next
// call leaves a thread that is still there alone. Zero it when the last stack changes otherwise.
bool sleeper_note_stack(pid_t pid, pid_t tid, uint64_t time, size_t stack_limit,
                        const EventSink *sink, SleepSite *stopped_at);
// The same for a thread in any state: one that runs is stopped for the walk.
[[nodiscard]] Error *thread_note_stack(pid_t pid, pid_t tid, uint64_t time, size_t stack_limit,
                                       const EventSink *sink);
