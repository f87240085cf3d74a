#include "source/perf/sampled_event.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <linux/mount.h>
#include <perfmon/pfmlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/late_library.h"
#include "source/perf/cpus.h"

#define PFM_LIBRARY "libpfm.so.4"
#define PFM(function) BUNDLED(PFM_LIBRARY, pfm_##function)

#define PERIOD_SUFFIX ":period="
constexpr uint64_t SHORTEST_CLOCK_PERIOD = 10 * MICROSECOND;

// libpfm's own header for this brings a second definition of perf_event_attr.
typedef struct {
    struct perf_event_attr *attr;
    char **full_name;
    size_t size;
    int index, cpu, flags, padding;
} PfmEncoding;

// Where tracefs is not mounted, a mount that is attached nowhere serves us and changes nothing.
static int open_tracefs(void) {
    if (access("/sys/kernel/tracing/events", F_OK) == 0 || errno != ENOENT)
        return open("/sys/kernel/tracing", O_PATH | O_CLOEXEC);
    SCOPED_FD int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0 ||
        syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

static Error *encode_tracepoint(const char *name, struct perf_event_attr *attr) {
    const char *colon = strchr(name, ':');
    SCOPED_FREE char *path =
        memory_printf("events/%.*s/%s/id", (int)(colon - name), name, colon + 1);
    SCOPED_FD int tracefs = open_tracefs();
    SCOPED_FD int fd = tracefs < 0 ? -1 : openat(tracefs, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return error_new("there is no event or tracepoint %s; `perf list` names them", name);
    if (fd < 0)
        return error_cure(error_system(errno, "cannot look up the tracepoint %s", name),
                          "run as root");
    SCOPED_VECTOR Buffer id = {};
    TRY(fd_read_all(fd, KIB, &id));
    attr->type = PERF_TYPE_TRACEPOINT;
    attr->config = strtoull(buffer_as_string(&id), nullptr, 10);
    return nullptr;
}

static Error *encode(const char *name, struct perf_event_attr *attr) {
    TRY(error_context(BUNDLED_CHECK(PFM_LIBRARY, "libpfm4"), "-e"));
    PfmEncoding encoding = {.attr = attr, .size = sizeof encoding};
    int result = PFM(initialize)();
    if (result == PFM_SUCCESS)
        result =
            PFM(get_os_event_encoding)(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &encoding);
    PFM(terminate)();
    if (result == PFM_SUCCESS)
        return nullptr;
    if (strchr(name, ':') && !strchr(name, '/') && result == PFM_ERR_NOTFOUND)
        return encode_tracepoint(name, attr);
    return error_new("there is no event %s (%s); `perf list` names them", name,
                     PFM(strerror)(result));
}

// NAME[:p|:pp|:ppp][:period=N]
static Error *parse_name(const char *text, struct perf_event_attr *attr) {
    SCOPED_FREE char *name = memory_copy_string(text);
    char *suffix = strstr(name, PERIOD_SUFFIX);
    uint64_t period = 0;
    if (suffix) {
        char *end;
        period = strtoull(suffix + strlen(PERIOD_SUFFIX), &end, 10);
        if (*end || !period || period > INT64_MAX)
            return error_new("the period in %s is not a positive number", text);
        *suffix = '\0';
    }
    suffix = strrchr(name, ':');
    size_t precision = suffix ? strspn(suffix + 1, "p") : 0;
    bool is_precise = precision && precision <= 3 && !suffix[1 + precision];
    if (is_precise)
        *suffix = '\0';
    TRY(encode(name, attr));
    attr->precise_ip = is_precise ? precision : 0;
    attr->sample_period = period;
    return nullptr;
}

static Error *set_rate(SampledEvent *event, uint32_t frequency) {
    struct perf_event_attr *attr = &event->attr;
    int64_t most = file_read_number("/proc/sys/kernel/perf_event_max_sample_rate", INT64_MAX);
    if (!attr->sample_period && frequency > most)
        return error_new("the kernel allows %ld samples a second, not %u; lower -F, or raise the "
                         "sysctl kernel.perf_event_max_sample_rate",
                         most, frequency);
    if (event->is_clock) {
        uint64_t period = attr->sample_period ? attr->sample_period : SECOND / frequency;
        attr->sample_period = MAX(period, SHORTEST_CLOCK_PERIOD);
    } else if (!attr->sample_period) {
        attr->freq = true;
        attr->sample_freq = frequency;
    }
    return nullptr;
}

Error *sampled_event_init(SampledEvent *event, const SamplingOptions *options) {
    *event = (SampledEvent){.name = options->event ? options->event : "cpu-clock"};
    struct perf_event_attr *attr = &event->attr;
    *attr = perf_dummy_attr();
    attr->config = PERF_COUNT_SW_CPU_CLOCK;
    attr->exclude_kernel = false;
    if (options->event)
        TRY(parse_name(options->event, attr));
    event->is_clock =
        attr->type == PERF_TYPE_SOFTWARE &&
        (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
    if (options->wall && !event->is_clock)
        return error_new("--wall measures time, which %s does not; leave out -e", event->name);
    event->is_raw_code = fnmatch("r+([[:xdigit:]x])?(:*)", event->name, FNM_EXTMATCH) == 0;
    sampled_event_find_pmus(event, PMU_FOLDER);
    return set_rate(event, options->frequency);
}

void sampled_event_deinit(SampledEvent *event) {
    VECTOR_FREE(&event->pmu_of_cpu);
}

// These are Intel's cpu_core, cpu_atom and the like. On Arm the kernel finds the PMU of an event's
// CPU by itself, and before Linux 6.6 refuses an event that names one.
void sampled_event_find_pmus(SampledEvent *event, const char *folder) {
    if (event->attr.type == PERF_TYPE_SOFTWARE || event->attr.type == PERF_TYPE_TRACEPOINT)
        return;
    SCOPED_FREE char *pattern = memory_printf("%s/cpu_*/cpus", folder);
    SCOPED(globfree) glob_t found = {};
    if (glob(pattern, 0, nullptr, &found) != 0 || found.gl_pathc < 2)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *path = found.gl_pathv[i];
        SCOPED_VECTOR U32Vector cpus = {};
        error_free(cpus_read(path, &cpus));
        memcpy(strrchr(path, '/'), "/type", sizeof "/cpus");
        uint32_t type = (uint32_t)file_read_number(path, 0);
        VECTOR_FOR_EACH(cpu, &cpus) {
            VECTOR_EXTEND_TO(&event->pmu_of_cpu, *cpu + 1);
            event->pmu_of_cpu.items[*cpu] = type;
        }
    }
}

static bool is_pmu_of_cores(const SampledEvent *event, uint32_t type) {
    VECTOR_FOR_EACH(pmu, &event->pmu_of_cpu) {
        if (*pmu && *pmu == type)
            return true;
    }
    return false;
}

bool sampled_event_aim(const SampledEvent *event, uint32_t cpu, struct perf_event_attr *attr) {
    uint32_t pmu = cpu < event->pmu_of_cpu.count ? event->pmu_of_cpu.items[cpu] : 0;
    if (!pmu)
        return true;
    if (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE)
        attr->config |= (uint64_t)pmu << PERF_PMU_TYPE_SHIFT;
    else if (attr->type == PERF_TYPE_RAW && event->is_raw_code)
        attr->type = pmu;
    return attr->type == pmu || !is_pmu_of_cores(event, attr->type);
}
