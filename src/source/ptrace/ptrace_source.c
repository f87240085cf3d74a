// The tracer is a thread of its own, which works only while the source's caller waits for it. When
// it ends the kernel lets go of every tracee, with none of the stops that PTRACE_DETACH would need.
#include "source/ptrace/ptrace_source.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/worker.h"
#include "source/cgroup.h"
#include "source/ptrace/members.h"
#include "source/snapshot.h"

// Time limits of mended calls still need watching during a pause.
constexpr uint64_t PAUSED_INTERVAL = 10 * MILLISECOND;
// A thread that was being born as we seized its parent is found by a second search.
constexpr uint64_t SECOND_SEARCH = 50 * MILLISECOND;
// Nothing announces that a process has moved between cgroups.
constexpr uint64_t CGROUP_INTERVAL = 10 * MILLISECOND;
// For stops that are on their way at the end.
constexpr uint64_t PARTING_LIMIT = 2 * SECOND;

// For a program that tidies up its terminal before it stops.
constexpr uint64_t SUSPEND_LIMIT = 200 * MILLISECOND;

enum { MOST_PROBE_DESCRIPTORS = 8192, CGROUP_REST_PER_COST = 50 };

typedef struct {
    Source source;
    Worker *worker;
    pid_t worker_tid;
    int suspend_fd; // readable while a SIGTSTP for us is pending
    Tracer tracer;
    PidVector pids;    // seized, and not yet searched again
    size_t introduced; // so many of them
    Members members;
    bool has_refusal; // of a member of the cgroup, that the user has yet to hear of
    uint64_t members_time;
    bool suspending;
    uint64_t search_time; // or 0
    uint64_t round_time;
    int wake_fd;
    uint64_t deadline;
} PtraceSource;

static Error *run(PtraceSource *source, const EventSink *sink, WorkerJob *job) {
    source->tracer.sink = sink;
    worker_submit(source->worker, job, source);
    return worker_wait(source->worker);
}

// From Linux 6.12, a short time slice lets us preempt busy threads, so stopped ones wait less.
static void ask_for_prompt_wakeups(void) {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0) {
        attributes.runtime = 100 * MICROSECOND;
        syscall(SYS_sched_setattr, 0, &attributes, 0);
    }
}

static Error *attach_to_members(PtraceSource *source) {
    Error *refusal = members_update(&source->members, &source->tracer, &source->pids);
    source->has_refusal = refusal;
    return refusal;
}

static Error *attach(void *context) {
    PtraceSource *source = context;
    source->worker_tid = gettid();
    ask_for_prompt_wakeups();
    if (source->members.folder) {
        SCOPED(error_free_scoped) Error *refusal = attach_to_members(source);
        return source->pids.count ? nullptr : TAKE(refusal);
    }
    VECTOR_FOR_EACH(pid, &source->pids) {
        TRY(tracer_attach(&source->tracer, *pid));
    }
    return nullptr;
}

static void introduce_targets(PtraceSource *source) {
    const EventSink *sink = source->tracer.sink;
    if (source->has_refusal)
        sink_note(sink, "some of the cgroup's processes may not be traced, and are left out; "
                        "`spoor stack PID` says why");
    source->has_refusal = false;
    while (!source->tracer.command && source->introduced < source->pids.count) {
        error_free(snapshot_process(source->pids.items[source->introduced++], clock_now(), sink));
        if (!source->search_time)
            source->search_time = clock_now() + SECOND_SEARCH;
    }
}

static void update_members(PtraceSource *source, uint64_t now) {
    uint64_t cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    error_free(attach_to_members(source));
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
    source->members_time = now + MIN(MAX(CGROUP_INTERVAL, CGROUP_REST_PER_COST * cost), SECOND);
    introduce_targets(source);
}

static void search_again(PtraceSource *source) {
    source->search_time = 0;
    VECTOR_FOR_EACH(pid, &source->pids) {
        if (map_get(&source->tracer.by_pid, (uint64_t)*pid))
            error_free(tracer_attach(&source->tracer, *pid));
    }
    source->pids.count = source->introduced = 0;
}

// The jitter keeps us out of step with periodic work. However many threads there are, half of our
// time is left for their stops.
static void run_round(PtraceSource *source, uint64_t start) {
    Tracer *tracer = &source->tracer;
    if (source->search_time && start >= source->search_time)
        search_again(source);
    if (source->members.folder && start >= source->members_time)
        update_members(source, start);
    uint64_t cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    roster_round(tracer);
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
    uint64_t interval = tracer->options.paused ? PAUSED_INTERVAL : tracer->interval;
    uint64_t gap = interval / 2 + hash_pair(start, 0) % interval;
    source->round_time = MAX(source->round_time + gap, start + MAX(interval / 2, 2 * cost));
}

// True if the caller's descriptor is readable, or if we are to be suspended.
static bool wait_until(PtraceSource *source, uint64_t time) {
    struct pollfd waits[] = {{source->tracer.stops_fd, POLLIN},
                             {source->wake_fd, POLLIN},
                             {source->suspending ? -1 : source->suspend_fd, POLLIN}};
    uint64_t now = clock_now();
    struct timespec timeout = timespec_of(MAX(time, now) - now);
    if (ppoll(waits, COUNT_OF(waits), &timeout, nullptr) <= 0)
        return false;
    source->suspending |= waits[2].revents != 0;
    return waits[1].revents || source->suspending;
}

// Ctrl-Z reaches the command and us together, but the command gets it only through us.
static void prepare_to_suspend(PtraceSource *source) {
    source->wake_fd = -1;
    tracer_withdraw(&source->tracer, true);
    uint64_t limit = clock_now() + SUSPEND_LIMIT;
    for (bool all_stopped = false; !all_stopped && clock_now() < limit;) {
        wait_until(source, clock_now() + MILLISECOND);
        roster_handle_stops(&source->tracer, limit);
        all_stopped = true;
        VECTOR_FOR_EACH(thread, &source->tracer.threads)
            all_stopped &= (*thread)->job_stopped;
    }
    source->suspending = source->tracer.withdrawing = false;
}

static Error *sample(void *context) {
    PtraceSource *source = context;
    Tracer *tracer = &source->tracer;
    introduce_targets(source);
    for (bool woken = false; !woken && !source->source.ended;) {
        uint64_t now = clock_now();
        if (now >= source->round_time)
            run_round(source, now);
        roster_handle_stops(tracer, source->round_time);
        uint64_t next = MIN(MIN(source->round_time, source->deadline), roster_next_search(tracer));
        source->source.ended = tracer->ended || (!tracer->threads.count && !source->members.folder);
        woken = source->source.ended || wait_until(source, next) || clock_now() >= source->deadline;
    }
    if (source->suspending)
        prepare_to_suspend(source);
    return nullptr;
}

static sigset_t only(int signal) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

static Error *poll_source(Source *base, const EventSink *sink, int wake_fd, uint64_t deadline) {
    PtraceSource *source = CONTAINER_OF(base, PtraceSource, source);
    source->wake_fd = wake_fd;
    source->deadline = deadline;
    sigset_t suspend = only(SIGTSTP);
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, &suspend, &before);
    Error *error = run(source, sink, sample);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return error;
}

static Error *toggle_pause(void *context) {
    PtraceSource *source = context;
    Tracer *tracer = &source->tracer;
    introduce_targets(source);
    VECTOR_FOR_EACH(thread, &tracer->threads) {
        sampler_settle(tracer, *thread);
        sampler_begin(tracer, *thread);
    }
    tracer->options.paused = !tracer->options.paused;
    source->round_time = 0;
    return nullptr;
}

static Error *set_paused(Source *base, const EventSink *sink, bool paused) {
    PtraceSource *source = CONTAINER_OF(base, PtraceSource, source);
    return paused == source->tracer.options.paused ? nullptr : run(source, sink, toggle_pause);
}

// An interrupt that we left pending could still fail a call, though not one that is deaf to it.
static bool owes_a_stop(const Tracee *thread) {
    MendPhase phase = thread->mender.phase;
    ProcStat stat;
    return (thread->interrupted || phase == MEND_REWOUND || phase == MEND_RETURNED) &&
           !thread->job_stopped && probe_stat(&thread->probe, &stat) && strchr("RSt", stat.state);
}

static Error *part(void *context) {
    PtraceSource *source = context;
    Tracer *tracer = &source->tracer;
    if (!tracer->options.paused)
        TRY(toggle_pause(source));
    source->wake_fd = -1;
    tracer_withdraw(tracer, false);
    uint64_t limit = clock_now() + PARTING_LIMIT;
    for (bool waiting = true; waiting && clock_now() < limit;) {
        roster_handle_stops(tracer, limit);
        waiting = false;
        for (size_t i = 0; i < tracer->threads.count; i++) {
            const Tracee *thread = tracer->threads.items[i];
            if (owes_a_stop(thread)) {
                waiting = true;
                tracer_handle_stop(tracer, thread->tid);
            }
        }
        if (waiting)
            wait_until(source, clock_now() + MILLISECOND);
    }
    return nullptr;
}

static void let_go(PtraceSource *source) {
    if (!source->worker)
        return;
    worker_destroy(TAKE(source->worker));
    stop_await_release(source->worker_tid);
    tracer_deinit(&source->tracer);
}

static Error *stop(Source *base, const EventSink *sink) {
    PtraceSource *source = CONTAINER_OF(base, PtraceSource, source);
    Error *error = source->worker ? run(source, sink, part) : nullptr;
    let_go(source);
    return error;
}

static void destroy(Source *base) {
    PtraceSource *source = CONTAINER_OF(base, PtraceSource, source);
    let_go(source);
    fd_close(&source->tracer.stops_fd);
    fd_close(&source->suspend_fd);
    VECTOR_FREE(&source->pids);
    members_deinit(&source->members);
    free(source);
}

static Error *check(const SamplingOptions *options) {
    if (options->target == TARGET_SYSTEM)
        return error_new("ptrace cannot follow the whole system; use -p or --cgroup");
    SCOPED_FD int folder = -1;
    if (options->target == TARGET_CGROUP)
        TRY(cgroup_open(options->cgroup, &folder));
    if (options->event && strcmp(options->event, "cpu-clock") != 0 &&
        strcmp(options->event, "task-clock") != 0)
        return error_new("ptrace cannot count %s, only time; leave out -e", options->event);
    return nullptr;
}

Error *ptrace_source_open(const SamplingOptions *options, Source **opened) {
    static const SourceOps ops = {poll_source, set_paused, stop, destroy};
    TRY(check(options));
    PtraceSource *source = NEW(PtraceSource);
    SCOPED(source_destroy_scoped) Source *base = &source->source;
    uint64_t interval = SECOND / options->frequency;
    *base = (Source){&ops, .live = true,
                     .recording = {"ptrace", "cpu-clock", .unit = UNIT_NANOSECONDS,
                                   .wall = options->wall, .interval = interval}};
    VECTOR_FOR_EACH(pid, &options->pids)
        VECTOR_PUSH(&source->pids, *pid);
    if (options->target == TARGET_CGROUP)
        source->members.folder = memory_copy_string(options->cgroup);

    struct rlimit files = {};
    getrlimit(RLIMIT_NOFILE, &files);
    Tracer *tracer = &source->tracer;
    tracer->options = *options;
    tracer->interval = interval;
    tracer->before_exec = options->target == TARGET_COMMAND;
    tracer->command = tracer->before_exec ? options->pids.items[0] : 0;
    tracer->copier.limit = options->stack_limit;
    tracer->descriptor_limit = MIN(files.rlim_cur / 2, MOST_PROBE_DESCRIPTORS);

    sigset_t child = only(SIGCHLD);
    sigset_t suspend = only(SIGTSTP);
    source->suspend_fd = signalfd(-1, &suspend, SFD_CLOEXEC);
    tracer->stops_fd = signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC);
    if (tracer->stops_fd < 0 || source->suspend_fd < 0)
        return error_system(errno, "cannot watch for stops");
    TRY(worker_create("spoor-tracer", &source->worker));
    TRY(run(source, nullptr, attach));
    *opened = TAKE(base);
    return nullptr;
}
