#include "source/sleeper.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/worker.h"
#include "source/ptrace/mend.h"
#include "source/ptrace/probe.h"
#include "source/ptrace/stack_copier.h"

constexpr uint64_t STOP_LIMIT = 2 * SECOND;

typedef struct {
    pid_t pid, tid;
    uint64_t time;
    const EventSink *sink;
    StackCopier copier;
    pid_t tracer;
    SleepSite stopped_at, site;
    bool noted; // the sink's last stack is one that the thread really had
} Visit;

static const UnwindResult *deliver(Visit *visit, const Registers *registers) {
    stack_copier_copy(&visit->copier, visit->tid, registers, nullptr);
    return stack_copier_deliver(&visit->copier, visit->pid, visit->time, visit->sink, nullptr);
}

// Gives whether a stop would add anything, and is harmless.
static bool visit_asleep(Visit *visit) {
    Probe probe = probe_of(visit->tid);
    Schedule before;
    Schedule after;
    Syscall call;
    Registers registers;
    if (!probe_schedule(&probe, &before) || !sleeping_read(visit->tid, &call, &registers))
        return false;
    visit->site = (SleepSite){registers_pc(&registers), registers_sp(&registers)};
    visit->noted = visit->site.pc == visit->stopped_at.pc && visit->site.sp == visit->stopped_at.sp;
    if (visit->noted)
        return false;
    const UnwindResult *walk = deliver(visit, &registers);
    ProcStat stat;
    visit->noted = walk && probe_schedule(&probe, &after) && after.turns == before.turns &&
                   probe_stat(&probe, &stat);
    return visit->noted && !walk_is_sound(walk) && stat.state != 'D' &&
           !syscall_may_fall_short(&call);
}

static bool await_stop(pid_t tid, Stop *stop) {
    uint64_t limit = clock_now() + STOP_LIMIT;
    for (unsigned pause = 10; !stop_peek(tid, stop); pause = MIN(2 * pause, 2000)) {
        if (clock_now() > limit)
            return false;
        usleep(pause);
    }
    return !stop->dead;
}

// Letting go of a thread that is in a stop would interrupt its call once more, so we stay until
// it is back inside.
static void see_off(const Visit *visit, Stop *stop, Stopped *stopped) {
    Mender mender = {};
    while (!stop_is_job_control(stop)) {
        if (stop->signal == STOP_SYSCALL) {
            stop_request(PTRACE_CONT, visit->tid, 0);
            break;
        }
        int signal = stop->event ? 0 : stop->signal;
        mender_on_stop(&mender, visit->pid, stopped, signal);
        stop_request(mender_is_busy(&mender) ? PTRACE_SYSCALL : PTRACE_CONT, visit->tid, signal);
        if (mender.phase != MEND_REWOUND || !await_stop(visit->tid, stop) ||
            !stopped_read(visit->tid, stopped))
            break;
    }
}

static Error *visit_stopped(void *context) {
    Visit *visit = context;
    pid_t tid = visit->tid;
    visit->tracer = gettid();
    TRY(stop_seize(tid, 0));
    stop_request(PTRACE_INTERRUPT, tid, 0);
    Stop stop;
    Stopped stopped;
    if (!await_stop(tid, &stop) || !stopped_read(tid, &stopped))
        return error_system(ESRCH, "thread %d did not stop", tid);
    visit->noted = deliver(visit, &stopped.registers);
    see_off(visit, &stop, &stopped);
    return nullptr;
}

// The end of the tracing thread lets go of the tracee, even of one that never stopped.
static Error *visit_from_own_thread(Visit *visit) {
    Worker *worker;
    TRY(worker_create("spoor-tracer", &worker));
    worker_submit(worker, visit_stopped, visit);
    Error *error = worker_wait(worker);
    worker_destroy(worker);
    stop_await_release(visit->tracer);
    return error;
}

bool sleeper_note_stack(pid_t pid, pid_t tid, uint64_t time, size_t stack_limit,
                        const EventSink *sink, SleepSite *stopped_at) {
    Visit visit = {pid, tid, time, sink, {stack_limit}, .stopped_at = *stopped_at};
    bool stops = visit_asleep(&visit);
    if (stops)
        error_free(visit_from_own_thread(&visit));
    if (visit.site.sp)
        *stopped_at = stops ? visit.site : (SleepSite){};
    stack_copier_deinit(&visit.copier);
    return visit.noted;
}

Error *thread_note_stack(pid_t pid, pid_t tid, uint64_t time, size_t stack_limit,
                         const EventSink *sink) {
    Visit visit = {pid, tid, time, sink, {stack_limit}};
    SCOPED(error_free_scoped) Error *error = nullptr;
    if (visit_asleep(&visit) || !visit.noted)
        error = visit_from_own_thread(&visit);
    stack_copier_deinit(&visit.copier);
    if (visit.noted)
        return nullptr;
    return error ? TAKE(error) : error_new("cannot read the stack of thread %d", tid);
}
