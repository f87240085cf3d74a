#include "record/session.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/accounting.h"
#include "record/choose_source.h"
#include "record/launch.h"
#include "record/machine.h"

struct Session {
    SessionOptions options;
    Arena text;
    Launch launch;
    int signals; // a signalfd
    int wake;    // an epoll set of all that ends a wait
    Source *source;
    char *advice;
    Pipeline *pipeline;
    const EventSink *sink;
    CpuAccount account;
    bool paused, sampling;
    uint64_t end_time, flush_time;
};

static bool is_readable(int fd) {
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) > 0;
}

static Error *take_signals(Session *session, sigset_t *original) {
    static const int taken[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGWINCH, SIGUSR1, SIGUSR2};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t index = 0; index < COUNT_OF(taken); index++)
        sigaddset(&signals, taken[index]);
    // Under nohup. A shell also ignores INT for `spoor record &`, yet people stop that with it.
    struct sigaction hangup;
    if (sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler == SIG_IGN)
        sigdelset(&signals, SIGHUP);
    session->signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    session->wake = epoll_create1(EPOLL_CLOEXEC);
    if (session->signals < 0 || session->wake < 0)
        return error_system(errno, "cannot watch for signals");
    // A source may wait for CHLD. The other two would end us where a failed write should not.
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &signals, original);
    return session_watch(session, session->signals);
}

static void raise_descriptor_limit(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static const char *name_of_target(Session *session) {
    const SamplingOptions *sampling = &session->options.sampling;
    if (sampling->target == TARGET_COMMAND)
        return arena_copy_string(&session->text, path_base_name(session->options.command[0]));
    if (sampling->target == TARGET_CGROUP)
        return arena_printf(&session->text, "cgroup %s", sampling->cgroup);
    if (sampling->target == TARGET_SYSTEM)
        return "the whole system";
    ProcStat stat = {};
    error_free(procfs_read_stat(sampling->pids.items[0], 0, &stat));
    return arena_printf(&session->text, "%s (pid %d)%s", stat.name, sampling->pids.items[0],
                        sampling->pids.count > 1 ? " and others" : "");
}

static Error *check_processes(const PidVector *pids) {
    VECTOR_FOR_EACH(pid, pids) {
        int64_t leader = procfs_status_number(*pid, "Tgid");
        if (leader < 0)
            return error_new("there is no process %d; `pgrep -l NAME` finds a pid", *pid);
        if (leader != *pid)
            return error_new("%d is a thread of process %d; give that pid", *pid, (int)leader);
    }
    return nullptr;
}

// A traced child gets through its exec only while its source is polled.
static Error *start_command(Session *session, int *status) {
    Launch *launch = &session->launch;
    TRY(session_watch(session, launch->pidfd));
    launch_release(launch);
    while (!is_readable(launch->channel))
        TRY(session->source->ops->poll(session->source, session->sink, launch->channel,
                                       clock_now() + SECOND));
    return launch_outcome(launch, session->options.command[0], status);
}

static Error *begin(Session *session, int *status) {
    SessionOptions *options = &session->options;
    bool has_command = options->sampling.target == TARGET_COMMAND;
    TRY(check_processes(&options->sampling.pids));
    sigset_t original;
    TRY(take_signals(session, &original));
    if (has_command) {
        TRY(launch_prepare(&session->launch, options->command, options->user, &original));
        VECTOR_PUSH(&options->sampling.pids, session->launch.pid);
    }
    raise_descriptor_limit();
    TRY(choose_source(options->source, &options->sampling, &session->source, &session->advice));
    Recording *recording = &session->source->recording;
    machine_describe(recording, &session->text);
    recording->target = name_of_target(session);
    session->source->kernel.is_running = true;
    cpu_account_init(&session->account, &options->sampling);
    TRY(pipeline_create(&options->pipeline, session->source, &session->pipeline));
    session->sink = options->intercept ? options->intercept : pipeline_sink(session->pipeline);
    session->sampling = true;
    session->paused = options->sampling.paused;
    // A source may describe what runs already before it starts to sample.
    TRY(has_command ? start_command(session, status)
                    : session->source->ops->poll(session->source, session->sink, session->wake, 0));
    session->end_time = options->duration ? clock_now() + options->duration : UINT64_MAX;
    return nullptr;
}

Error *session_start(const SessionOptions *options, Session **result, int *status) {
    Session *session = *result = NEW(Session);
    *session = (Session){.options = *options, .launch = NO_LAUNCH, .signals = -1, .wake = -1};
    session->options.sampling.pids = (PidVector){};
    VECTOR_FOR_EACH(pid, &options->sampling.pids)
        VECTOR_PUSH(&session->options.sampling.pids, *pid);
    Error *error = begin(session, status);
    if (error)
        session_destroy(TAKE(*result));
    return error;
}

void session_destroy(Session *session) {
    if (!session)
        return;
    pipeline_destroy(session->pipeline);
    source_destroy(session->source);
    launch_deinit(&session->launch);
    cpu_account_deinit(&session->account);
    fd_close(&session->signals);
    fd_close(&session->wake);
    VECTOR_FREE(&session->options.sampling.pids);
    arena_deinit(&session->text);
    free(session->advice);
    free(session);
}

Pipeline *session_pipeline(Session *session) {
    return session->pipeline;
}

bool session_has_command(const Session *session) {
    return session->options.sampling.target == TARGET_COMMAND;
}

const char *session_advice(const Session *session) {
    return session->advice;
}

Error *session_watch(Session *session, int fd) {
    if (epoll_ctl(session->wake, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) != 0)
        return error_system(errno, "cannot watch descriptor %d", fd);
    return nullptr;
}

static Error *set_paused(Session *session, bool paused) {
    if (paused == session->paused || !session->sampling)
        return nullptr;
    cpu_account_update(&session->account, !session->paused);
    session->paused = paused;
    return session->source->ops->set_paused(session->source, session->sink, paused);
}

static Error *take_signal(Session *session, SessionStep *step) {
    struct signalfd_siginfo signal;
    if (read(session->signals, &signal, sizeof signal) != sizeof signal)
        return nullptr;
    if (signal.ssi_signo == SIGUSR1 || signal.ssi_signo == SIGUSR2)
        return set_paused(session, signal.ssi_signo == SIGUSR1);
    if (signal.ssi_signo == SIGWINCH) {
        step->resized = true;
    } else {
        step->signal = (int)signal.ssi_signo;
        launch_pass_signal(&session->launch, step->signal);
    }
    return nullptr;
}

Error *session_step(Session *session, uint64_t deadline, SessionStep *step) {
    *step = (SessionStep){};
    Source *source = session->source;
    deadline = MIN(deadline, MIN(session->end_time, session->flush_time));
    TRY(source->ops->poll(source, session->sink, session->wake, deadline));
    if (is_readable(session->wake)) {
        TRY(take_signal(session, step));
        step->ended = is_readable(session->launch.pidfd);
    }
    uint64_t now = clock_now();
    step->ended |= source->ended || now >= session->end_time;
    if (now < session->flush_time)
        return nullptr;
    session->flush_time = now + SECOND;
    cpu_account_update(&session->account, !session->paused);
    return pipeline_flush(session->pipeline);
}

static void note_cpu_time(Session *session) {
    cpu_account_update(&session->account, !session->paused);
    pipeline_profile(session->pipeline)->health.accounted_cpu = cpu_account_take(&session->account);
}

void session_cut(Session *session, ProfileConsumer *consumer, void *context) {
    if (session->source->ops->catch_up)
        session->source->ops->catch_up(session->source, session->sink);
    note_cpu_time(session);
    pipeline_cut(session->pipeline, clock_now(), consumer, context);
}

Error *session_finish(Session *session, Profile **profile) {
    note_cpu_time(session);
    session->sampling = false;
    Error *stopping = session->source->ops->stop(session->source, session->sink);
    return error_first(stopping, pipeline_finish(session->pipeline, clock_now(), profile));
}

int session_wait(Session *session) {
    struct pollfd watched[] = {{session->launch.pidfd, POLLIN, 0}, {session->signals, POLLIN, 0}};
    while (session->launch.pid && !watched[0].revents) {
        poll(watched, COUNT_OF(watched), -1);
        error_free(take_signal(session, &(SessionStep){}));
    }
    return launch_reap(&session->launch);
}
