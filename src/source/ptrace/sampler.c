// When to stop a thread, and what its samples weigh.
#include <errno.h>
#include <sched.h>

#include "base/clock.h"
#include "source/ptrace/tracer.h"

// How much wall-clock time a thread that does not move gathers in one sample.
constexpr uint64_t BATCH = 50 * MILLISECOND;
// A thread on another CPU stops sooner than we could sleep and wake.
constexpr uint64_t SPIN_LIMIT = 40 * MICROSECOND;

enum {
    REST_PER_BYTE = 4, // nanoseconds; it keeps the copying to a few percent of the thread's time
    PATIENT_RESTARTS = 4,
    MOST_RESTARTS = 14,
    HEIR_INTERVALS = 4,
};

void sampler_begin(Tracer *tracer, Tracee *thread) {
    roster_rouse(tracer, thread);
    probe_schedule(&thread->probe, &thread->seen);
    thread->looked_at = clock_now();
    thread->ledger = (Ledger){thread->seen, thread->looked_at};
    thread->off_cpu = thread->asleep = thread->steady = thread->has_stack = false;
}

static void charge(Tracer *tracer, const Tracee *thread, Weights weights) {
    for (ThreadState state = STATE_COUNT; thread->has_stack && state-- > 0;) {
        if (!weights.of[state])
            continue;
        SampleEvent sample = {weights.of[state], state, thread->cpu};
        sink_deliver(tracer->sink, &(Event){EVENT_REPEAT, tracee_pid(thread), thread->tid,
                                            clock_now(), .sample = sample});
    }
}

static void charge_state(Tracer *tracer, Tracee *thread, ThreadState state, uint64_t time) {
    if (thread->has_stack)
        charge(tracer, thread, ledger_take_state(&thread->ledger, state, time, tracer->interval));
}

static void charge_active(Tracer *tracer, Tracee *thread, const Schedule *schedule, uint64_t time) {
    charge(tracer, thread, ledger_take_active(&thread->ledger, schedule, time, tracer->interval));
}

// The time since the last look belongs to what the thread does now, unless that look is so long ago
// that the scheduler's clocks are the better guide.
static void end_sleep(Tracer *tracer, Tracee *thread, const Schedule *schedule, uint64_t now) {
    uint64_t gap = now - thread->looked_at;
    uint64_t active = schedule->cpu_time - thread->seen.cpu_time;
    if (gap > 2 * tracer->interval)
        gap = MIN(gap, MAX(active, tracer->interval));
    if (thread->has_stack)
        charge(tracer, thread,
               ledger_take_sleep(&thread->ledger, schedule, now - gap, tracer->interval));
}

// After `code_maps_capture` and `stack_copier_copy`.
static const UnwindResult *deliver_stack(Tracer *tracer, Tracee *thread, StackExtent *extent) {
    CodeMaps *maps = &thread->process->maps;
    code_maps_publish(maps, tracer->sink);
    return stack_copier_deliver(&tracer->copier, maps->pid, clock_now(), tracer->sink, extent);
}

static void interrupt(Tracer *tracer, Tracee *thread) {
    if (thread->watch.on && stop_peek(thread->tid, &(Stop){}))
        return; // it may be about to enter a fragile call
    thread->interrupted = stop_request(PTRACE_INTERRUPT, thread->tid, 0);
    if (!thread->interrupted || thread->cpu == sched_getcpu())
        return;
    for (uint64_t limit = clock_now() + SPIN_LIMIT; clock_now() < limit;) {
        if (tracer_handle_stop(tracer, thread->tid))
            return;
    }
}

// Whether the thread was woken, or resumed by us, but had not run yet when we asked it to stop. One
// that was preempted in the same call has not slept since we last checked.
static bool was_waking(Tracee *thread, const Stopped *stopped, const Schedule *schedule) {
    if (schedule->turns == thread->seen.turns)
        return false;
    if (registers_pc(&stopped->registers) == thread->event_pc)
        return true;
    if (!syscall_waits(&stopped->call))
        return false;
    int64_t expected = thread->sleeps;
    thread->sleeps = procfs_status_number(thread->tid, "voluntary_ctxt_switches");
    return thread->sleeps > expected;
}

static void charge_cpu(Tracer *tracer, Tracee *thread, const Schedule *schedule) {
    // A parent has the name of the children that it forks, but their time is not its own.
    bool is_young = schedule->cpu_time < HEIR_INTERVALS * tracer->interval;
    uint64_t bequest = is_young ? map_get(&tracer->bequests, thread->name_hash) : 0;
    if (bequest) {
        thread->ledger.unseen += (int64_t)bequest;
        map_remove(&tracer->bequests, thread->name_hash);
    }
    uint64_t gap = thread->steady ? 0 : thread->gap;
    charge(tracer, thread, ledger_take_cpu(&thread->ledger, schedule, gap, tracer->interval));
    thread->steady = true;
}

// A long call that starts over at every stop must get the time to finish.
static void plan_rest(const Tracer *tracer, Tracee *thread, const Stopped *stopped, uint64_t now) {
    bool starts_over = stopped->restarts && !syscall_waits(&stopped->call);
    thread->restarts = starts_over ? MIN(thread->restarts + 1, MOST_RESTARTS) : 0;
    thread->rest_until = now + tracer->copier.bytes_read * REST_PER_BYTE;
    if (thread->restarts > PATIENT_RESTARTS)
        thread->rest_until += MILLISECOND << (thread->restarts - PATIENT_RESTARTS);
}

void sampler_take(Tracer *tracer, Tracee *thread, const Stop *stop, Stopped *stopped,
                  Resume *resume) {
    Schedule schedule = thread->seen;
    probe_schedule(&thread->probe, &schedule);
    bool sleeps = thread->asleep || stopped->restarts ||
                  (stopped->call.number >= 0 && stopped->result == -EINTR);
    bool idle = sleeps || was_waking(thread, stopped, &schedule);
    bool wanted = tracer->options.wall || !idle;
    bool resumed = !wanted;
    if (wanted) {
        code_maps_capture(&thread->process->maps);
        resumed =
            stack_copier_copy(&tracer->copier, thread->tid, &stopped->registers, &thread->extent);
    }
    if (resumed)
        resume(tracer, thread, stop, stopped);
    const UnwindResult *walk = wanted ? deliver_stack(tracer, thread, &thread->extent) : nullptr;
    if (!resumed)
        resume(tracer, thread, stop, stopped);

    uint64_t now = clock_now();
    plan_rest(tracer, thread, stopped, now);
    thread->seen = schedule;
    thread->off_cpu = true;
    thread->steady &= !idle;
    if (!wanted)
        return;
    thread->has_stack =
        walk && code_maps_confirm(&thread->process->maps, thread->tid, walk, tracer->sink);
    thread->retrying = !thread->has_stack && !thread->retrying && !idle && !thread->job_stopped &&
                       !mender_is_busy(&thread->mender) && !thread->watch.in_call;
    if (thread->retrying)
        thread->interrupted = stop_request(PTRACE_INTERRUPT, thread->tid, 0);
    if (!thread->has_stack)
        return;

    if (!tracer->options.wall) {
        charge_cpu(tracer, thread, &schedule);
    } else if (idle) {
        charge_state(tracer, thread, sleeps ? STATE_BLOCKED : STATE_RUNNABLE, now);
        thread->ledger.counted = schedule;
        thread->asleep = sleeps;
        thread->resettling_sp = sleeps ? registers_sp(&stopped->registers) : 0;
    } else {
        charge_active(tracer, thread, &schedule, now);
    }
}

static void leave_alone([[maybe_unused]] Tracer *tracer, [[maybe_unused]] Tracee *thread,
                        [[maybe_unused]] const Stop *stop, [[maybe_unused]] Stopped *stopped) {
}

static void ask_for_sample(Tracer *tracer, Tracee *thread) {
    if (watch_forbids_interrupt(&thread->watch))
        sampler_take(tracer, thread, nullptr, &thread->watch.entry, leave_alone);
    else
        interrupt(tracer, thread);
}

// Notes the stack of a thread that is off the CPU. True if only a stop would make it whole.
static bool note_sleeper(Tracer *tracer, Tracee *thread, bool woken_by_us) {
    Syscall call;
    Registers registers;
    if (!sleeping_read(thread->tid, &call, &registers)) {
        thread->off_cpu = thread->asleep = false;
        return false;
    }
    if (woken_by_us && thread->has_stack && registers_sp(&registers) == thread->resettling_sp)
        return false;
    if (thread->watch.in_call)
        registers = thread->watch.entry.registers;

    CodeMaps *maps = &thread->process->maps;
    code_maps_capture(maps);
    stack_copier_copy(&tracer->copier, thread->tid, &registers, nullptr);
    const UnwindResult *walk = deliver_stack(tracer, thread, nullptr);
    bool whole = walk && walk_is_sound(walk);
    Schedule after;
    thread->has_stack = walk && code_maps_confirm(maps, thread->tid, walk, tracer->sink) &&
                        probe_schedule(&thread->probe, &after) && after.turns == thread->seen.turns;
    thread->off_cpu = thread->asleep = thread->has_stack;
    return thread->has_stack && !whole && !thread->watch.in_call && !syscall_may_fall_short(&call);
}

static void note_name(Tracer *tracer, Tracee *thread, const char *name) {
    uint64_t hash = hash_bytes(name, strlen(name));
    if (hash != thread->name_hash)
        sink_deliver(tracer->sink, &(Event){EVENT_RENAME, tracee_pid(thread), thread->tid,
                                            clock_now(), .text = name});
    thread->name_hash = hash;
}

// In the middle of a call that it was made to repeat, its stack is the one that we last saw.
static void charge_repeated_call(Tracer *tracer, Tracee *thread, uint64_t now) {
    if (thread->mender.result <= 0 || !thread->has_stack)
        return;
    if (tracer->options.wall)
        charge_active(tracer, thread, &thread->seen, now);
    else
        charge_cpu(tracer, thread, &thread->seen);
}

static void look_at_moved(Tracer *tracer, Tracee *thread, const Schedule *schedule, uint64_t now) {
    ProcStat stat;
    if (!probe_stat(&thread->probe, &stat) || stat.state == 'Z' || stat.state == 'X')
        return;
    if (stat.state == 't' && !thread->job_stopped)
        return; // a stop that we have yet to handle
    note_name(tracer, thread, stat.name);
    bool running = stat.state == 'R';
    if (running || schedule_has_moved(&thread->seen, schedule))
        roster_note_move(tracer, thread, now);
    bool woken_by_us = thread->resettling_sp && schedule->turns <= thread->seen.turns + 2;
    if (tracer->options.wall && thread->asleep)
        end_sleep(tracer, thread, schedule, now);
    thread->gap = now - thread->looked_at;
    thread->looked_at = now;
    thread->seen = *schedule;
    thread->cpu = (uint16_t)stat.cpu;
    thread->off_cpu = thread->asleep = !running;
    thread->steady &= running;
    if (!running && !thread->watch.on)
        thread->mender.handled_sp = 0;

    bool needs_stop = running;
    if (!running && tracer->options.wall) {
        // After a long gap, what a thread does now says little about what it did meanwhile.
        if (thread->gap > 2 * tracer->interval)
            ledger_defer_active(&thread->ledger, schedule, now);
        needs_stop = note_sleeper(tracer, thread, woken_by_us) && stat.state != 'D';
        thread->ledger.counted = *schedule;
    }
    thread->resettling_sp = 0;
    // A sleeper is not looked at again until it moves, so its one stop cannot wait out a rest.
    bool is_rested =
        now >= thread->rest_until || (!running && thread->restarts <= PATIENT_RESTARTS);
    if (running && mender_is_busy(&thread->mender))
        charge_repeated_call(tracer, thread, now);
    else if (needs_stop && is_rested)
        ask_for_sample(tracer, thread);
}

static void charge_unmoved(Tracer *tracer, Tracee *thread, uint64_t now) {
    ProcStat stat;
    if (probe_stat(&thread->probe, &stat))
        charge_state(tracer, thread, stat.state == 'R' ? STATE_RUNNABLE : STATE_BLOCKED, now);
}

void sampler_look(Tracer *tracer, Tracee *thread) {
    Schedule schedule;
    if (thread->interrupted || !probe_schedule(&thread->probe, &schedule))
        return;
    uint64_t now = clock_now();
    bool unnoted = tracer->options.wall && !thread->has_stack;
    if (!thread->off_cpu || unnoted || schedule_has_moved(&thread->seen, &schedule)) {
        look_at_moved(tracer, thread, &schedule, now);
        return;
    }
    thread->looked_at = now;
    if (tracer->options.wall && now - thread->ledger.counted_until >= BATCH)
        charge_unmoved(tracer, thread, now);
}

// A thread that lives for less than an interval is seldom seen. Its time goes to the next one of
// the same name that is seen young, so that together they weigh what they used.
static void bequeath(Tracer *tracer, const Tracee *thread, const Schedule *schedule) {
    ProcStat stat;
    if (!probe_stat(&thread->probe, &stat))
        return;
    uint64_t name = hash_bytes(stat.name, strlen(stat.name));
    uint64_t sum =
        map_get(&tracer->bequests, name) + (uint64_t)ledger_close(&thread->ledger, schedule);
    *map_at(&tracer->bequests, name) = sum | 1; // the map holds no zeros
}

void sampler_settle(Tracer *tracer, Tracee *thread) {
    if (!tracer_samples(tracer, thread))
        return;
    Schedule schedule = thread->seen;
    probe_schedule(&thread->probe, &schedule);
    if (!tracer->options.wall)
        bequeath(tracer, thread, &schedule);
    else if (thread->asleep)
        charge_state(tracer, thread, STATE_BLOCKED, clock_now());
    else
        charge_active(tracer, thread, &schedule, clock_now());
}
