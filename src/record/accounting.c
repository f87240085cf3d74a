#include "record/accounting.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

static uint64_t nanoseconds(struct timeval time) {
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_usec * MICROSECOND;
}

// With the children that it has waited for. 0 if it has gone.
static uint64_t time_of_process(pid_t pid) {
    // For a child of ours that has ended this is exact, where /proc counts in ticks.
    siginfo_t ended = {};
    struct rusage usage;
    if (syscall(SYS_waitid, P_PID, pid, &ended, WEXITED | WNOHANG | WNOWAIT, &usage) == 0 &&
        ended.si_pid && ended.si_code != CLD_TRAPPED)
        return nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime);
    ProcStat stat = {};
    error_free(procfs_read_stat(pid, 0, &stat));
    clockid_t clock;
    return stat.children_cpu_time + (clock_getcpuclockid(pid, &clock) ? 0 : clock_read(clock));
}

static uint64_t time_of_cgroup(const char *folder) {
    SCOPED_FREE char *path = memory_printf("%s/cpu.stat", folder);
    SCOPED_VECTOR Buffer contents = {};
    error_free(file_read_all(path, MIB, &contents));
    const char *line = strstr(buffer_as_string(&contents), "usage_usec ");
    return line ? strtoull(line + strlen("usage_usec "), nullptr, 10) * MICROSECOND : 0;
}

void cpu_account_init(CpuAccount *account, const SamplingOptions *target) {
    *account = (CpuAccount){target};
    VECTOR_EXTEND_TO(&account->readings, target->target == TARGET_CGROUP ? 1 : target->pids.count);
    cpu_account_update(account, false);
}

void cpu_account_deinit(CpuAccount *account) {
    VECTOR_FREE(&account->readings);
}

void cpu_account_update(CpuAccount *account, bool was_sampled) {
    const SamplingOptions *target = account->target;
    for (size_t index = 0; index < account->readings.count; index++) {
        uint64_t *before = &account->readings.items[index];
        uint64_t now = target->target == TARGET_CGROUP ? time_of_cgroup(target->cgroup)
                                                       : time_of_process(target->pids.items[index]);
        if (now <= *before)
            continue;
        account->total += was_sampled ? now - *before : 0;
        *before = now;
    }
}

uint64_t cpu_account_take(CpuAccount *account) {
    uint64_t total = account->total;
    account->total = 0;
    return total;
}
