#include "source/perf/wall.h"

#include "base/clock.h"
#include "source/ptrace/probe.h"
#include "source/sleeper.h"

// Time whose stack was missed goes to the thread's next stack in that state, as with any sampler
// that looks now and then. Beyond this much it is charged to no stack.
constexpr uint64_t CARRY_LIMIT = 100 * MILLISECOND;
constexpr uint64_t LOOK_BURST = 5 * MILLISECOND;
constexpr uint64_t ALERT_TIME = SECOND;
constexpr uint64_t SCHEDULE_READ_INTERVAL = 10 * MILLISECOND;

enum { REST_PER_LOOK = 4 };

// What the sink has as the thread's last stack.
typedef enum {
    STACK_STALE,
    STACK_OF_RUN, // of a sample since it last slept, which stands for where it gets preempted
    STACK_HERE,   // where it is off the CPU, or about to be
} NotedStack;

typedef struct {
    pid_t pid, tid;
    ThreadState state;
    NotedStack stack;
    bool may_be_queued; // /proc said that it runs, which it also says of one that waits to
    bool is_listed_unseen, is_foreseen, has_woken;
    uint16_t cpu;
    uint64_t since;
    uint64_t owed[STATE_COUNT];
    SleepSite stopped_at;

    // No record marks a wake-up. The wait for a CPU that follows one is the part of the
    // scheduler's count of waiting that preemptions do not explain.
    uint64_t explained_wait, wait_after_wakeups;
    uint64_t foreseen_wait, foreseen_since, next_schedule_read;
} WallThread;

static WallThread *find(const Wall *wall, pid_t tid) {
    return map_get_pointer(&wall->threads, (uint32_t)tid);
}

static void forget(Wall *wall, WallThread *thread) {
    map_remove(&wall->threads, (uint32_t)thread->tid);
    free(thread);
}

void wall_deinit(Wall *wall) {
    MAP_FOR_EACH(slot, &wall->threads)
        free(map_slot_pointer(slot));
    map_deinit(&wall->threads);
    VECTOR_FREE(&wall->foreseen);
    VECTOR_FREE(&wall->unseen);
}

static void charge(Wall *wall, WallThread *thread, ThreadState state, EventKind how,
                   uint64_t time) {
    uint64_t weight = thread->owed[state] / wall->interval * wall->interval;
    if (!weight)
        return;
    thread->owed[state] -= weight;
    sink_deliver(wall->sink, &(Event){how, thread->pid, thread->tid, time,
                                      .sample = {weight, state, thread->cpu}});
    if (how == EVENT_SAMPLE) {
        thread->stack = STACK_STALE;
        thread->stopped_at = (SleepSite){};
    }
}

static void charge_to_no_stack(Wall *wall, WallThread *thread, uint64_t least, uint64_t time) {
    for (ThreadState state = STATE_RUNNABLE; state < STATE_COUNT; state++) {
        if (thread->owed[state] >= least)
            charge(wall, thread, state, EVENT_SAMPLE, time);
    }
}

static void settle(Wall *wall, WallThread *thread, uint64_t time) {
    uint64_t span = wall->counting && time > thread->since ? time - thread->since : 0;
    thread->since = MAX(thread->since, time);
    if (thread->state == STATE_RUNNING)
        return;
    uint64_t waited = span;
    if (thread->state == STATE_BLOCKED) {
        waited = MIN(span, thread->wait_after_wakeups);
        thread->wait_after_wakeups -= waited;
    }
    thread->explained_wait += waited;
    thread->owed[STATE_RUNNABLE] += waited;
    thread->owed[STATE_BLOCKED] += span - waited;
    if (thread->state == STATE_BLOCKED && thread->stack == STACK_HERE)
        charge(wall, thread, STATE_BLOCKED, EVENT_REPEAT, time);
    if (thread->stack != STACK_STALE)
        charge(wall, thread, STATE_RUNNABLE, EVENT_REPEAT, time);
    charge_to_no_stack(wall, thread, MAX(CARRY_LIMIT, 4 * wall->interval), time);
}

static void enter(Wall *wall, WallThread *thread, ThreadState state, uint64_t time) {
    thread->state = state;
    thread->since = time;
    thread->may_be_queued = false;
    if (state != STATE_BLOCKED || thread->stack == STACK_HERE)
        return;
    thread->stack = STACK_STALE;
    wall->last_unseen = time;
    if (!thread->is_listed_unseen)
        VECTOR_PUSH(&wall->unseen, (uint32_t)thread->tid);
    thread->is_listed_unseen = true;
}

static WallThread *add(Wall *wall, const Event *event) {
    WallThread *thread = NEW(WallThread);
    *thread = (WallThread){event->pid, event->tid, .cpu = CPU_UNKNOWN, .since = event->time};
    // Remainders start anywhere, so that many short lives are not all rounded the same way.
    uint64_t phase = hash_pair((uint64_t)event->tid, event->time);
    thread->owed[STATE_RUNNABLE] = (uint32_t)phase % wall->interval;
    thread->owed[STATE_BLOCKED] = (phase >> 32) % wall->interval;
    free(find(wall, event->tid));
    map_put_pointer(&wall->threads, (uint32_t)event->tid, thread);
    return thread;
}

// False if the thread has ended.
static bool ask_state(Wall *wall, WallThread *thread, uint64_t time) {
    Probe probe = probe_of(thread->tid);
    ProcStat stat;
    Schedule schedule;
    if (!probe_stat(&probe, &stat) || stat.state == 'Z' || stat.state == 'X' ||
        !probe_schedule(&probe, &schedule))
        return false;
    thread->explained_wait = schedule.queue_time;
    thread->wait_after_wakeups = 0;
    thread->cpu = (uint16_t)stat.cpu;
    thread->stack = STACK_STALE;
    enter(wall, thread, stat.state == 'R' ? STATE_RUNNING : STATE_BLOCKED, time);
    thread->may_be_queued = stat.state == 'R';
    return true;
}

bool wall_admit(Wall *wall, const Event *event) {
    WallThread *thread = find(wall, event->tid);
    if (event->kind == EVENT_FORK) {
        enter(wall, add(wall, event), STATE_RUNNABLE, event->time);
    } else if (event->kind == EVENT_EXEC && !event->exec.predates) {
        thread = thread ? thread : add(wall, event);
        thread->stack = STACK_STALE;
    } else if (event->kind == EVENT_RENAME && !thread) {
        thread = add(wall, event);
        if (wall->counting && !ask_state(wall, thread, event->time))
            forget(wall, thread);
    } else if (event->kind == EVENT_EXIT && thread) {
        charge_to_no_stack(wall, thread, 0, event->time);
        forget(wall, thread);
    }
    return event->kind != EVENT_SAMPLE || event->sample.weight || thread;
}

void wall_sampled(Wall *wall, const Event *sample) {
    WallThread *thread = find(wall, sample->tid);
    if (!thread)
        return;
    thread->stack = sample->sample.weight ? STACK_OF_RUN : STACK_HERE;
    thread->stopped_at = (SleepSite){};
    enter(wall, thread, STATE_RUNNING, sample->time);
    if (sample->sample.weight)
        charge(wall, thread, STATE_RUNNABLE, EVENT_REPEAT, sample->time);
}

void wall_foresee(Wall *wall, const Event *change) {
    WallThread *thread = find(wall, change->tid);
    if (!thread)
        return;
    if (!thread->is_foreseen) {
        thread->is_foreseen = true;
        thread->foreseen_wait = 0;
        bool waits = thread->state == STATE_RUNNABLE || thread->may_be_queued;
        thread->foreseen_since = waits ? thread->since : 0;
        VECTOR_PUSH(&wall->foreseen, (uint32_t)thread->tid);
    }
    if (change->sample.state == STATE_RUNNING && !thread->foreseen_since)
        thread->has_woken = true;
    else if (change->sample.state == STATE_RUNNING && change->time > thread->foreseen_since)
        thread->foreseen_wait += change->time - thread->foreseen_since;
    thread->foreseen_since = change->sample.state == STATE_RUNNABLE ? change->time : 0;
}

void wall_weigh_wakeups(Wall *wall, uint64_t time) {
    VECTOR_FOR_EACH(tid, &wall->foreseen) {
        WallThread *thread = find(wall, (pid_t)*tid);
        thread->is_foreseen = false;
        if (!thread->has_woken || time < thread->next_schedule_read)
            continue;
        thread->has_woken = false;
        thread->next_schedule_read = time + SCHEDULE_READ_INTERVAL;
        Probe probe = probe_of(thread->tid);
        Schedule schedule;
        uint64_t explained = thread->explained_wait + thread->foreseen_wait;
        if (probe_schedule(&probe, &schedule))
            thread->wait_after_wakeups = MAX(schedule.queue_time, explained) - explained;
    }
    wall->foreseen.count = 0;
}

void wall_switch(Wall *wall, const Event *change) {
    WallThread *thread = find(wall, change->tid);
    if (!thread)
        return;
    if (change->sample.state == STATE_RUNNING) {
        if (thread->may_be_queued)
            thread->state = STATE_RUNNABLE;
        settle(wall, thread, change->time);
        if (thread->stack == STACK_HERE)
            thread->stack = STACK_STALE;
    }
    thread->cpu = change->sample.cpu;
    enter(wall, thread, change->sample.state, change->time);
}

static bool wants_look(const WallThread *thread) {
    return thread && thread->state == STATE_BLOCKED && thread->stack != STACK_HERE;
}

// Looks at the sleepers that have an interval to be charged, until `deadline`.
static void look_at_sleepers(Wall *wall, uint64_t time, uint64_t deadline) {
    size_t kept = 0;
    bool has_time = true;
    VECTOR_FOR_EACH(tid, &wall->unseen) {
        WallThread *thread = find(wall, (pid_t)*tid);
        if (wants_look(thread)) {
            if (!has_time || time + thread->owed[STATE_BLOCKED] < thread->since + wall->interval) {
                wall->unseen.items[kept++] = *tid;
                continue;
            }
            if (sleeper_note_stack(thread->pid, thread->tid, time, wall->stack_limit, wall->sink,
                                   &thread->stopped_at))
                thread->stack = STACK_HERE;
            has_time = clock_now() < deadline;
        }
        if (thread)
            thread->is_listed_unseen = false;
    }
    wall->unseen.count = kept;
}

uint64_t wall_look(Wall *wall, uint64_t time) {
    if (!wall->counting)
        return UINT64_MAX;
    if (wall->unseen.count && time >= wall->next_look) {
        uint64_t start = clock_now();
        look_at_sleepers(wall, time, start + LOOK_BURST);
        // Sleeps that keep beginning are never done with, but a backlog of long ones is.
        const WallThread *next =
            wall->unseen.count ? find(wall, (pid_t)wall->unseen.items[0]) : nullptr;
        uint64_t end = clock_now();
        if (next && wants_look(next) && next->since + MAX(CARRY_LIMIT, wall->interval) < time)
            return wall->next_look = end;
        wall->next_look = end + REST_PER_LOOK * (end - start);
    }
    // Nothing wakes us when a thread goes to sleep, so while that may go unseen we keep looking.
    if (wall->has_switch_stacks && !wall->unseen.count && time > wall->last_unseen + ALERT_TIME)
        return UINT64_MAX;
    return MAX(wall->next_look, time + MAX(wall->interval, MILLISECOND));
}

void wall_charge_all(Wall *wall, uint64_t time) {
    MAP_FOR_EACH(slot, &wall->threads) {
        WallThread *thread = map_slot_pointer(slot);
        if (!thread->is_listed_unseen || !wants_look(thread))
            settle(wall, thread, time);
    }
}

void wall_start(Wall *wall, uint64_t time) {
    wall->counting = true;
    SCOPED_VECTOR VECTOR(WallThread *) ended = {};
    MAP_FOR_EACH(slot, &wall->threads) {
        if (!ask_state(wall, map_slot_pointer(slot), time))
            VECTOR_PUSH(&ended, map_slot_pointer(slot));
    }
    VECTOR_FOR_EACH(thread, &ended)
        forget(wall, *thread);
}

void wall_stop(Wall *wall, uint64_t time) {
    if (!wall->counting)
        return;
    look_at_sleepers(wall, time, UINT64_MAX);
    MAP_FOR_EACH(slot, &wall->threads) {
        settle(wall, map_slot_pointer(slot), time);
        charge_to_no_stack(wall, map_slot_pointer(slot), 0, time);
    }
    wall->counting = false;
}
