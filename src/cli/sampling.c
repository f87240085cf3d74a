#include "cli/sampling.h"

enum { DEFAULT_FREQUENCY = 999, MAX_FREQUENCY = 100000, MAX_FRAME_LIMIT = 1 << 20 };
constexpr size_t DEFAULT_STACK_LIMIT = MIB;

#define AT(field) offsetof(SamplingSettings, field)

const Option target_options[] = {
    {'p', "pid", "PID[,PID...]", "running processes, with their threads and future children",
     parse_texts, AT(pids)},
    {0, "cgroup", "DIR", "everything in this cgroup and below it", parse_text,
     AT(session.sampling.cgroup)},
    {'a', "all", nullptr, "the whole system", parse_flag, AT(whole_system)},
    {0, "user", "NAME", "run the command as this user", parse_text, AT(session.user)},
    {},
};

const Option sampling_options[] = {
    {'F', "frequency", "HZ", "samples a second for each thread (default 999; serve: 99)",
     parse_count, AT(session.sampling.frequency)},
    {'d', "duration", "SECONDS", "stop sampling after this long; the target runs on",
     parse_duration, AT(session.duration)},
    {'e', "event", "EVENT",
     "sample on a hardware, software or tracepoint event, such as cycles, page-faults or "
     "sched:sched_switch (default: CPU time)",
     parse_text, AT(session.sampling.event)},
    {0, "wall", nullptr, "count time spent blocked or waiting for a CPU too", parse_flag,
     AT(session.sampling.wall)},
    {0, "source", "auto|bpf|perf|ptrace", "how to sample (default auto: the best that works here)",
     parse_text, AT(session.source)},
    {0, "paused", nullptr, "start paused; SIGUSR2 resumes sampling and SIGUSR1 pauses it",
     parse_flag, AT(session.sampling.paused)},
    {0, "stack-limit", "SIZE", "the most stack to copy for a sample (default 1M)", parse_size,
     AT(session.sampling.stack_limit)},
    {0, "max-frames", "COUNT", "the most frames to keep of a stack (default 16384)", parse_count,
     AT(frame_limit)},
    {0, "stitch", nullptr, "complete cut stacks from the same thread's earlier ones", parse_flag,
     AT(session.pipeline.stitch)},
    {0, "args", nullptr, "keep each process's arguments, which may hold secrets", parse_flag,
     AT(session.pipeline.keep_arguments)},
    {},
};

static Error *parse_pids(const StringVector *lists, PidVector *pids) {
    VECTOR_FOR_EACH(list, lists) {
        SCOPED_FREE char *copy = memory_copy_string(*list);
        // Spaces and newlines too, for -p "$(pidof NAME)" and -p "$(pgrep NAME)".
        for (char *rest, *word = strtok_r(copy, ", \n", &rest); word;
             word = strtok_r(nullptr, ", \n", &rest)) {
            uint32_t pid;
            TRY(error_context(parse_count(word, &pid), "--pid"));
            bool is_new = true;
            VECTOR_FOR_EACH(known, pids)
                is_new &= *known != (pid_t)pid;
            if (is_new)
                VECTOR_PUSH(pids, (pid_t)pid);
        }
    }
    return lists->count && !pids->count ? error_new("--pid is empty") : nullptr;
}

static Error *settle_target(const SamplingSettings *settings, char **command,
                            SessionOptions *options) {
    SamplingOptions *sampling = &options->sampling;
    int targets = !!*command + !!settings->pids.count + !!sampling->cgroup + settings->whole_system;
    if (targets != 1)
        return error_new("give %s of: -- COMMAND, -p PID, --cgroup DIR, -a",
                         targets ? "only one" : "a target, one");
    if (options->user && !*command)
        return error_new("--user goes with a command");
    options->command = command;
    sampling->target = *command               ? TARGET_COMMAND
                       : settings->pids.count ? TARGET_PROCESSES
                       : sampling->cgroup     ? TARGET_CGROUP
                                              : TARGET_SYSTEM;
    return parse_pids(&settings->pids, &sampling->pids);
}

static Error *settle_sampling(const SamplingSettings *settings, SessionOptions *options) {
    SamplingOptions *sampling = &options->sampling;
    if (sampling->frequency > MAX_FREQUENCY)
        return error_new("--frequency is at most %d", MAX_FREQUENCY);
    if (settings->frame_limit > MAX_FRAME_LIMIT)
        return error_new("--max-frames is at most %d", MAX_FRAME_LIMIT);
    sampling->frequency = sampling->frequency ? sampling->frequency : DEFAULT_FREQUENCY;
    sampling->stack_limit = sampling->stack_limit ? sampling->stack_limit : DEFAULT_STACK_LIMIT;
    options->pipeline.frame_limit = settings->frame_limit;
    return nullptr;
}

Error *cli_start_session(SamplingSettings *settings, char **command, int *status,
                         Session **session) {
    SessionOptions options = settings->session;
    SCOPED(finder_release_scoped) Finder *finder = nullptr;
    Error *error = usage_error(status, error_first(settle_target(settings, command, &options),
                                                   settle_sampling(settings, &options)));
    error = error ? error : cli_create_finder(&settings->finding, &finder);
    options.pipeline.finder = finder;
    error = error ? error : session_start(&options, session, status);
    VECTOR_FREE(&options.sampling.pids);
    return error;
}
