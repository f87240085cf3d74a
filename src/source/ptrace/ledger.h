// Turns a thread's clocks into sample weights, which are whole intervals.
#pragma once

#include "profile/profile.h"
#include "source/ptrace/probe.h"

typedef struct {
    Schedule counted;           // the clocks as of the last entry
    uint64_t counted_until;     // for wall-clock time
    uint64_t deferred;          // wall-clock time that it was active while we were not looking
    int64_t unseen;             // CPU time that no sample has stood for yet; may be overdrawn
    int64_t carry[STATE_COUNT]; // parts of an interval
} Ledger;

typedef struct {
    uint64_t of[STATE_COUNT];
} Weights;

// The weight of a sample of CPU time. `gap` is 0 for a thread that has kept running since its last
// sample, else the time since we last looked at it.
Weights ledger_take_cpu(Ledger *ledger, const Schedule *now, uint64_t gap, uint64_t interval);
// What a thread that ends leaves uncharged.
int64_t ledger_close(const Ledger *ledger, const Schedule *now);

// Keeps the time that a sleeping thread was active since the last entry for its next active sample.
void ledger_defer_active(Ledger *ledger, const Schedule *now, uint64_t time);

// These take the wall-clock time up to `time`.
// Of a thread that was active: shared between running and waiting as the scheduler's clocks were.
Weights ledger_take_active(Ledger *ledger, const Schedule *now, uint64_t time, uint64_t interval);
// Of one that has woken: blocked, then waiting for a CPU.
Weights ledger_take_sleep(Ledger *ledger, const Schedule *now, uint64_t time, uint64_t interval);
Weights ledger_take_state(Ledger *ledger, ThreadState state, uint64_t time, uint64_t interval);
