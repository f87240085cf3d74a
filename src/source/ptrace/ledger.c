#include "source/ptrace/ledger.h"

// Each sample takes this part of the CPU time that went unseen.
enum { SPREAD = 4 };

static uint64_t since(uint64_t before, uint64_t after) {
    return after > before ? after - before : 0;
}

// One interval is preferred while the carry stays small, so that few stops are for nothing.
static uint64_t whole_intervals(int64_t *carry, int64_t amount, uint64_t interval) {
    if (amount <= 0)
        return 0;
    int64_t unit = (int64_t)interval;
    *carry += amount;
    int64_t count = MAX((*carry + unit / 2) / unit, 0);
    if (amount >= unit / 2 && *carry > 0 && *carry < 2 * unit)
        count = 1;
    *carry -= count * unit;
    return (uint64_t)(count * unit);
}

// The CPU time before a sleep was spent somewhere else than the first sample after it. That sample
// stands for the gap in which it could have been taken, which is right on average however short
// the bursts are. The difference from the kernel's account is spread over the samples that follow.
Weights ledger_take_cpu(Ledger *ledger, const Schedule *now, uint64_t gap, uint64_t interval) {
    int64_t used = (int64_t)since(ledger->counted.cpu_time, now->cpu_time);
    ledger->counted = *now;
    ledger->unseen += used;
    int64_t own = gap ? MIN((int64_t)gap, MAX(used, 2 * (int64_t)interval)) : used;
    int64_t share = MAX(own + (ledger->unseen - own) / SPREAD, 0);
    ledger->unseen -= share;
    return (Weights){{whole_intervals(&ledger->carry[STATE_RUNNING], share, interval)}};
}

int64_t ledger_close(const Ledger *ledger, const Schedule *now) {
    return ledger->unseen + ledger->carry[STATE_RUNNING] +
           (int64_t)since(ledger->counted.cpu_time, now->cpu_time);
}

static Weights take(Ledger *ledger, uint64_t time, uint64_t queued, ThreadState rest,
                    uint64_t interval) {
    Weights weights = {};
    uint64_t span = since(ledger->counted_until, time);
    ledger->counted_until += span;
    weights.of[rest] = span - queued;
    weights.of[STATE_RUNNABLE] += queued;
    for (ThreadState state = 0; state < STATE_COUNT; state++)
        weights.of[state] =
            whole_intervals(&ledger->carry[state], (int64_t)weights.of[state], interval);
    return weights;
}

void ledger_defer_active(Ledger *ledger, const Schedule *now, uint64_t time) {
    uint64_t active = since(ledger->counted.cpu_time, now->cpu_time) +
                      since(ledger->counted.queue_time, now->queue_time);
    active = MIN(active, since(ledger->counted_until, time));
    ledger->deferred += active;
    ledger->counted_until += active;
}

Weights ledger_take_active(Ledger *ledger, const Schedule *now, uint64_t time, uint64_t interval) {
    ledger->counted_until -= ledger->deferred;
    ledger->deferred = 0;
    double ran = (double)since(ledger->counted.cpu_time, now->cpu_time);
    double queued = (double)since(ledger->counted.queue_time, now->queue_time);
    double span = (double)since(ledger->counted_until, time);
    ledger->counted = *now;
    return take(ledger, time, (uint64_t)(span * queued / (ran + queued + 1)), STATE_RUNNING,
                interval);
}

Weights ledger_take_sleep(Ledger *ledger, const Schedule *now, uint64_t time, uint64_t interval) {
    uint64_t queued =
        MIN(since(ledger->counted.queue_time, now->queue_time), since(ledger->counted_until, time));
    ledger->counted.queue_time += queued;
    return take(ledger, time, queued, STATE_BLOCKED, interval);
}

Weights ledger_take_state(Ledger *ledger, ThreadState state, uint64_t time, uint64_t interval) {
    return take(ledger, time, 0, state, interval);
}
