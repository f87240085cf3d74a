#include "record/doctor.h"

#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/choose_source.h"
#include "record/session.h"
#include "source/perf/sampled_event.h"

constexpr uint64_t PATIENCE = 5 * SECOND;

enum { ENOUGH_SAMPLES = 20, TRIAL_FREQUENCY = 499 };

static void end_patient(const pid_t *pid) {
    if (*pid > 0) {
        kill(*pid, SIGKILL);
        waitpid(*pid, nullptr, 0);
    }
}

static pid_t start_patient(void) {
    pid_t doctor = getpid();
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_DUMPABLE, 1); // which file capabilities clear
    for (volatile bool alive = getppid() == doctor; alive;) {
    }
    _exit(0);
}

static Error *try_source(const char *name, pid_t patient, Finder *finder, Health *health) {
    SessionOptions options = {.sampling = {TARGET_PROCESSES, .pids = {&patient, 1, 1},
                                           .frequency = TRIAL_FREQUENCY, .stack_limit = MIB},
                              .source = name,
                              .duration = PATIENCE,
                              .pipeline = {finder}};
    SCOPED(session_destroy_scoped) Session *session = nullptr;
    TRY(session_start(&options, &session, &(int){0}));
    for (SessionStep step = {};
         !step.ended && !step.signal &&
         pipeline_profile(session_pipeline(session))->health.samples < ENOUGH_SAMPLES;)
        TRY(session_step(session, clock_now() + 10 * MILLISECOND, &step));
    SCOPED_PROFILE Profile *profile = nullptr;
    TRY(session_finish(session, &profile));
    *health = profile->health;
    return health->samples ? nullptr : error_new("it opens, but takes no samples");
}

// Opens a disabled event, which samples nothing.
static Error *try_event(const struct perf_event_attr *attr, pid_t pid, int cpu, int level) {
    TRY(perf_access_probe(&(PerfAccess){}));
    SCOPED_FD int fd = perf_open(attr, pid, cpu, 0);
    return fd >= 0 ? nullptr : perf_cure_refusal(error_system(errno, "refused"), level);
}

static Error *check_kernel_frames(void) {
    struct perf_event_attr attr = perf_dummy_attr();
    attr.exclude_kernel = false;
    return try_event(&attr, 0, -1, 1);
}

static Error *check_kernel_names(void) {
    SCOPED_STREAM FILE *symbols = fopen("/proc/kallsyms", "re");
    for (char line[512]; symbols && fgets(line, sizeof line, symbols);) {
        if (!strstr(line, " T "))
            continue;
        if (strtoull(line, nullptr, 16))
            return nullptr;
        return error_new("/proc/kallsyms hides addresses; %s",
                         file_read_number("/proc/sys/kernel/kptr_restrict", 0) > 1
                             ? "run `sudo sysctl kernel.kptr_restrict=1`"
                             : "give spoor CAP_SYSLOG");
    }
    return error_new("/proc/kallsyms cannot be read");
}

static Error *check_whole_cpus(void) {
    struct perf_event_attr attr = perf_dummy_attr();
    return try_event(&attr, -1, sched_getcpu(), 0);
}

static Error *check_event(const char *name) {
    SCOPED(sampled_event_deinit) SampledEvent event;
    TRY(sampled_event_init(&event, &(SamplingOptions){.event = name, .frequency = 1}));
    event.attr.exclude_kernel = true;
    return try_event(&event.attr, 0, -1, 2);
}

static Error *check_hardware_events(void) {
    Error *error = check_event("cycles");
    if (!error || (error_code(error) != ENOENT && error_code(error) != EOPNOTSUPP))
        return error;
    error_free(error);
    return error_new("the CPU offers no counters; in a virtual machine, turn on its PMU");
}

static Error *check_tracepoints(void) {
    return check_event("sched:sched_process_exit");
}

static Error *check_tracing(void) {
    int64_t scope = file_read_number("/proc/sys/kernel/yama/ptrace_scope", 0);
    if (scope >= 3)
        return error_new("kernel.yama.ptrace_scope is 3, which only a restart undoes");
    if (scope > 0 && !has_capability(CAP_SYS_PTRACE))
        return error_new("run `sudo sysctl kernel.yama.ptrace_scope=0` (it is %d), or give spoor "
                         "CAP_SYS_PTRACE",
                         (int)scope);
    return nullptr;
}

static const struct {
    const char *title;
    Error *(*check)(void);
} abilities[] = {
    {"time in the kernel", check_kernel_frames}, {"names in the kernel", check_kernel_names},
    {"the whole system", check_whole_cpus},      {"hardware events", check_hardware_events},
    {"tracepoints", check_tracepoints},          {"tracing running programs", check_tracing},
};

Error *doctor_examine(Finder *finder, FILE *out) {
    SCOPED(end_patient) pid_t patient = start_patient();
    if (patient < 0)
        return error_system(errno, "cannot start a process to try the sources on");
    fputs("Sources, best first:\n", out);
    const LiveSource *best = nullptr;
    SCOPED(error_free_scoped) Error *obstacle = nullptr; // to the one just above the best
    for (const LiveSource *source = live_sources; source->name; source++) {
        Health health;
        SCOPED(error_free_scoped) Error *error = try_source(source->name, patient, finder, &health);
        if (error)
            fprintf(out, "  %-8sno   %s\n", source->name, error_message(error));
        else
            fprintf(out, "  %-8syes  %lu of %lu trial stacks whole\n", source->name,
                    health.ends[END_COMPLETE], health_user_stacks(&health));
        best = best || error ? best : source;
        if (!best) {
            error_free(obstacle);
            obstacle = TAKE(error);
        }
    }
    fputs("\nBeyond a command's own code:\n", out);
    for (size_t i = 0; i < COUNT_OF(abilities); i++) {
        SCOPED(error_free_scoped) Error *error = abilities[i].check();
        fprintf(out, "  %-26s%s%s\n", abilities[i].title, error ? "no   " : "yes",
                error ? error_message(error) : "");
    }
    if (!best)
        return error_new("no source works here");
    fprintf(out, "\n`spoor record` will use %s", best->name);
    if (obstacle)
        fprintf(out, " (%s).\nThe next step up is %s: %s", best->drawback, best[-1].name,
                error_message(obstacle));
    fputs(".\n", out);
    return nullptr;
}
