#include "source/ptrace/tracer.h"

#include <errno.h>
#include <signal.h>

#include "base/clock.h"
#include "source/snapshot.h"

#define FOLLOW_EVERYTHING                                                                          \
    (PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |         \
     PTRACE_O_TRACEEXIT)

static Tracee *find_thread(const Tracer *tracer, pid_t tid) {
    return map_get_pointer(&tracer->by_tid, (uint64_t)tid);
}

static Tracee *add_thread(Tracer *tracer, pid_t pid, pid_t tid) {
    TracedProcess *process = map_get_pointer(&tracer->by_pid, (uint64_t)pid);
    if (!process) {
        process = NEW(TracedProcess);
        process->maps.pid = pid;
        map_put_pointer(&tracer->by_pid, (uint64_t)pid, process);
    }
    process->threads++;
    Tracee *thread = NEW(Tracee);
    *thread = (Tracee){tid, process, .probe = probe_of(tid), .cpu = CPU_UNKNOWN};
    roster_add(tracer, thread);
    map_put_pointer(&tracer->by_tid, (uint64_t)tid, thread);
    return thread;
}

static void remove_thread(Tracer *tracer, Tracee *thread) {
    if (--thread->process->threads == 0) {
        map_remove(&tracer->by_pid, (uint64_t)tracee_pid(thread));
        code_maps_deinit(&thread->process->maps);
        free(thread->process);
    }
    roster_remove(tracer, thread);
    map_remove(&tracer->by_tid, (uint64_t)thread->tid);
    free(thread);
}

void tracer_deinit(Tracer *tracer) {
    while (tracer->threads.count)
        remove_thread(tracer, VECTOR_LAST(&tracer->threads));
    VECTOR_FREE(&tracer->threads);
    map_deinit(&tracer->by_tid);
    map_deinit(&tracer->by_pid);
    map_deinit(&tracer->bequests);
    stack_copier_deinit(&tracer->copier);
}

// A thread that a seized one starts is ours from birth, so the listings soon bring nothing new.
Error *tracer_attach(Tracer *tracer, pid_t pid) {
    SCOPED_VECTOR PidVector tids = {};
    for (bool grew = true; grew;) {
        grew = false;
        error_free(procfs_list_threads(pid, &tids));
        VECTOR_FOR_EACH(tid, &tids) {
            if (find_thread(tracer, *tid) || stop_is_ours(*tid))
                continue;
            SCOPED(error_free_scoped) Error *error = stop_seize(*tid, FOLLOW_EVERYTHING);
            if (!error) {
                sampler_begin(tracer, add_thread(tracer, pid, *tid));
                grew = true;
            } else if (error_code(error) != ESRCH && !stop_is_ours(*tid)) {
                return TAKE(error);
            }
        }
    }
    if (!map_get(&tracer->by_pid, (uint64_t)pid))
        return error_system(ESRCH, "cannot trace process %d", pid);
    return nullptr;
}

// A newborn's first stop may come before or after that of its parent, who is then not known.
static Tracee *adopt(Tracer *tracer, pid_t tid, const Tracee *parent) {
    pid_t pid = (pid_t)procfs_status_number(tid, "Tgid");
    if (pid <= 0)
        pid = tid;
    Event fork = {EVENT_FORK, pid, tid, clock_now(), .fork = {pid, pid}};
    if (parent) {
        fork.fork.parent_pid = tracee_pid(parent);
        fork.fork.parent_tid = parent->tid;
    } else if (pid == tid) {
        fork.fork.parent_pid = fork.fork.parent_tid = (pid_t)procfs_status_number(tid, "PPid");
    }
    sink_deliver(tracer->sink, &fork);
    Tracee *thread = add_thread(tracer, pid, tid);
    sampler_begin(tracer, thread);
    thread->moved_at = fork.time;
    thread->process->outside |= parent && parent->process->outside;
    return thread;
}

static void run_on(Tracer *tracer, Tracee *thread, int signal) {
    tracer->first_time_limit = MIN(tracer->first_time_limit, mender_time_limit(&thread->mender));
    Watch *watch = &thread->watch;
    watch->on =
        mender_is_busy(&thread->mender) || (watch_has_credit(watch) && !tracer->withdrawing);
    stop_request(watch->on ? PTRACE_SYSCALL : PTRACE_CONT, thread->tid, signal);
}

static void end_thread(Tracer *tracer, Tracee *thread) {
    sampler_settle(tracer, thread);
    sink_deliver(tracer->sink, &(Event){EVENT_EXIT, tracee_pid(thread), thread->tid, clock_now()});
    remove_thread(tracer, thread);
}

// Whichever thread called exec now has the process's id, and the others have gone.
static void on_exec(Tracer *tracer, const Stop *stop) {
    pid_t pid = stop->tid;
    stop_dismiss(stop); // until then, the kernel refuses requests under the new id
    Tracee *caller = find_thread(tracer, (pid_t)stop_message(pid));
    Tracee *leader = find_thread(tracer, pid);
    bool outside = caller && caller->process->outside;
    if (leader && leader != caller)
        remove_thread(tracer, leader);
    if (caller) {
        sampler_settle(tracer, caller);
        remove_thread(tracer, caller);
    }
    tracer->before_exec = false;
    Tracee *thread = add_thread(tracer, pid, pid);
    thread->process->outside = outside;
    code_maps_forget(&thread->process->maps);
    sampler_begin(tracer, thread);
    thread->moved_at = clock_now();

    Stopped stopped;
    if (stopped_read(pid, &stopped))
        thread->event_pc = registers_pc(&stopped.registers);
    ProcStat stat = {};
    probe_stat(&thread->probe, &stat);
    sink_deliver(tracer->sink, &(Event){EVENT_EXEC, pid, pid, clock_now(), .exec = {stat.name}});
    watch_on_exec(&thread->watch, pid);
    run_on(tracer, thread, 0);
}

static void resume(Tracer *tracer, Tracee *thread, const Stop *stop, Stopped *stopped) {
    int signal = stop->event ? 0 : stop->signal;
    thread->job_stopped = stop_is_job_control(stop);
    if (thread->job_stopped) {
        stop_request(PTRACE_LISTEN, thread->tid, 0);
        return;
    }
    if (stop->event == PTRACE_EVENT_STOP)
        watch_on_interrupt(&thread->watch, stopped);
    if (stop->event == PTRACE_EVENT_STOP || signal)
        mender_on_stop(&thread->mender, tracee_pid(thread), stopped, signal);
    if (signal && thread->mender.handled_sp == registers_sp(&stopped->registers))
        watch_closely(&thread->watch); // to see the handler return
    if (stop->event != PTRACE_EVENT_EXIT)
        run_on(tracer, thread, signal);
}

// At this rate the stops take about a tenth of a thread's time.
static void count_watched_call(Tracer *tracer) {
    enum { MANY_A_SECOND = 2500 };
    if (tracer->told_of_watching || ++tracer->watched_calls < MANY_A_SECOND)
        return;
    uint64_t now = clock_now();
    tracer->told_of_watching = now - tracer->watched_since < SECOND;
    tracer->watched_since = now;
    tracer->watched_calls = 0;
    if (tracer->told_of_watching)
        sink_note(tracer->sink,
                  "ptrace stopped at thousands of system calls a second, so as to cut "
                  "no large write short; that slowed the program and swelled the "
                  "calls' share, which the perf and bpf sources would not");
}

// Such a stop uses up an interrupt, but leaves the call to feel it. So we ask again, and the stop
// that follows the call is the one to sample and to mend.
static void on_call(Tracer *tracer, Tracee *thread, const Stop *stop, const Stopped *stopped) {
    bool entering = stop_is_call_entry(stop);
    watch_on_call(&thread->watch, stopped, entering);
    if (entering)
        count_watched_call(tracer);
    mender_on_call(&thread->mender, stopped, entering);
    if (thread->interrupted) {
        if (entering && thread->watch.fragile && !mender_is_busy(&thread->mender))
            stopped_postpone(stopped);
        stop_request(PTRACE_INTERRUPT, thread->tid, 0);
    } else if (entering && tracer->withdrawing) {
        thread->mender.phase = MEND_NONE; // a repeated call can end without us
    }
    thread->event_pc = thread->interrupted || entering ? 0 : registers_pc(&stopped->registers);
    run_on(tracer, thread, 0);
    thread->watch.in_call = entering && thread->watch.on;
}

static void on_death(Tracer *tracer, const Stop *stop) {
    pid_t tid = stop->tid;
    Tracee *thread = find_thread(tracer, tid);
    if (thread)
        end_thread(tracer, thread);
    if (tid == tracer->command)
        tracer->ended = true;
    else
        stop_dismiss(stop);
}

static void on_stop(Tracer *tracer, const Stop *stop) {
    Tracee *thread = find_thread(tracer, stop->tid);
    if (!thread)
        thread = adopt(tracer, stop->tid, nullptr);
    if (stop->event >= PTRACE_EVENT_FORK && stop->event <= PTRACE_EVENT_CLONE) {
        pid_t child = (pid_t)stop_message(stop->tid);
        if (child > 0 && !find_thread(tracer, child) && stop_is_ours(child))
            adopt(tracer, child, thread);
    }

    // A thread that we cannot read is being killed, or is of an architecture that we do not know.
    Stopped stopped = {stop->tid, .call.number = -1};
    bool readable = stopped_read(stop->tid, &stopped);
    roster_rouse(tracer, thread);
    thread->sleeps++;
    thread->watch.in_call = false;
    if (stop->signal == STOP_SYSCALL) {
        on_call(tracer, thread, stop, &stopped);
        return;
    }
    bool wanted = thread->interrupted && readable && tracer_samples(tracer, thread);
    thread->interrupted = false;
    if (wanted)
        sampler_take(tracer, thread, stop, &stopped, resume);
    else
        resume(tracer, thread, stop, &stopped);
    bool only_sampled = wanted && stop->event == PTRACE_EVENT_STOP;
    thread->event_pc = only_sampled ? 0 : registers_pc(&stopped.registers);

    // Letting go here leaves the exit status to the real parent.
    if (stop->event == PTRACE_EVENT_EXIT) {
        end_thread(tracer, thread);
        stop_request(PTRACE_DETACH, stop->tid, 0);
    }
}

bool tracer_handle_stop(Tracer *tracer, pid_t tid) {
    Stop stop;
    if (!stop_peek(tid, &stop) || (tracer->ended && stop.tid == tracer->command))
        return false;
    if (stop.dead)
        on_death(tracer, &stop);
    else if (stop.event == PTRACE_EVENT_EXEC)
        on_exec(tracer, &stop);
    else
        on_stop(tracer, &stop);
    return true;
}

void tracer_withdraw(Tracer *tracer, bool all) {
    tracer->withdrawing = true;
    VECTOR_FOR_EACH(each, &tracer->threads) {
        Tracee *thread = *each;
        bool is_due = mender_is_busy(&thread->mender) && !thread->watch.in_call;
        if (thread->watch.on && (all || !thread->watch.in_call) && !thread->job_stopped && !is_due)
            thread->interrupted = stop_request(PTRACE_INTERRUPT, thread->tid, 0);
    }
}
