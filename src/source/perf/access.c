#include "source/perf/access.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"

enum { UPSTREAM_PARANOID_LEVEL = 2 };

struct perf_event_attr perf_dummy_attr(void) {
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
}

int perf_open(const struct perf_event_attr *attr, pid_t pid, int cpu, unsigned long flags) {
    struct perf_event_attr own = *attr; // the kernel may write to it
    return (int)syscall(SYS_perf_event_open, &own, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

// The kernel checks attributes and rights before it looks for the task, so asking for a task that
// cannot exist tests them without making an event.
static int refusal_of(const struct perf_event_attr *attr) {
    SCOPED_FD int fd = perf_open(attr, INT32_MAX, -1, 0);
    return fd >= 0 || errno == ESRCH ? 0 : errno;
}

static bool has_v1_hierarchy(void) {
    SCOPED_VECTOR Buffer groups = {};
    error_free(file_read_all("/proc/self/cgroup", MIB, &groups));
    return strstr(buffer_as_string(&groups), "perf_event");
}

Error *perf_access_probe(PerfAccess *access) {
    struct perf_event_attr attr = perf_dummy_attr();
    int refusal = refusal_of(&attr);
    if (refusal)
        return perf_cure_refusal(error_system(refusal, "cannot open perf events"),
                                 UPSTREAM_PARANOID_LEVEL);
    attr.exclude_kernel = false;
    access->sees_kernel = !refusal_of(&attr);
    attr.exclude_kernel = true;
    attr.sample_type = PERF_SAMPLE_CGROUP;
    access->tells_cgroups = !refusal_of(&attr) && !has_v1_hierarchy();
    attr.sample_type = 0;
    attr.build_id = true;
    access->has_build_ids = !refusal_of(&attr);
    attr.read_format = PERF_FORMAT_LOST;
    access->counts_lost = !refusal_of(&attr);
    return nullptr;
}

int perf_paranoid_level(void) {
    return (int)file_read_number("/proc/sys/kernel/perf_event_paranoid", UPSTREAM_PARANOID_LEVEL);
}

Error *perf_cure_refusal(Error *error, int level) {
    int code = error_code(error);
    int present = perf_paranoid_level();
    if (code == EACCES && present > level)
        return error_cure(error,
                          "run `sudo sysctl kernel.perf_event_paranoid=%d` (it is %d), or give "
                          "spoor %s",
                          level, present,
                          present > UPSTREAM_PARANOID_LEVEL ? "CAP_SYS_ADMIN" : "CAP_PERFMON");
    if (code == EACCES || code == EPERM || code == ENOSYS)
        return error_cure(error, "allow perf_event_open in the seccomp or security policy (for a "
                                 "container: --cap-add PERFMON)");
    return error;
}

bool has_capability(unsigned capability) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
    syscall(SYS_capget, &header, sets);
    return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

size_t perf_ring_budget(size_t online_cpus) {
    struct rlimit locked = {};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    if (has_capability(CAP_IPC_LOCK) || perf_paranoid_level() < 0 ||
        locked.rlim_cur == RLIM_INFINITY)
        return SIZE_MAX;
    size_t per_cpu = (size_t)file_read_number("/proc/sys/kernel/perf_event_mlock_kb", 516) * KIB;
    return per_cpu * online_cpus + locked.rlim_cur;
}
