#include "source/bpf/bpf_source.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "source/bpf/kernel_check.h"
#include "source/bpf/kernel_layout.h"
#include "source/bpf/record.h"
#include "source/perf/sampled_event.h"
#include "source/perf/sampler.h"

#include "sampler.skel.h"

constexpr uint32_t INITIAL_PID_NAMESPACE = 0xeffffffcU;
// An eighth of a second of 32 KiB stacks.
constexpr size_t RING_BYTES_PER_HERTZ = 4 * KIB;
// Each wake-up finds the caches cold, and a shared ring takes one busy thread longer to fill.
constexpr size_t CPUS_PER_RING = 4;
constexpr size_t LEAST_RING = 4 * MIB;
constexpr size_t CPU_RING_LIMIT = 16 * MIB;
constexpr size_t ALL_RINGS_LIMIT = 256 * MIB;
constexpr size_t VERIFIER_LOG_SIZE = 64 * KIB;

typedef struct {
    SampleProgram program;
    struct sampler_bpf *skeleton;
} Loaded;

static struct sampler_bpf *skeleton_of(SampleProgram *program) {
    return CONTAINER_OF(program, Loaded, program)->skeleton;
}

static DecodedKind decode(Bytes record, DecodedRecord *decoded) {
    return stack_record_decode((const StackRecord *)record.data, decoded);
}

static bool learn(SampleProgram *program, Bytes bytes, const UnwindResult *walk) {
    const StackRecord *record = (const StackRecord *)bytes.data;
    struct sampler_bpf *skeleton = skeleton_of(program);
    StackHint *hint = &skeleton->bss->hints[record->tid % HINT_SLOTS];
    stack_record_learn(record, walk, skeleton->rodata->stack_limit, hint);
    return hint->tid == record->tid;
}

static uint64_t count_lost(SampleProgram *program) {
    return __atomic_load_n(&skeleton_of(program)->bss->lost, __ATOMIC_RELAXED);
}

static void destroy(SampleProgram *program) {
    if (!program)
        return;
    sampler_bpf__destroy(skeleton_of(program));
    VECTOR_FREE(&program->rings);
    free(CONTAINER_OF(program, Loaded, program));
}
DEFINE_SCOPED(SampleProgram, destroy)

// Loading takes milliseconds, so what can be known beforehand is checked first.
static Error *check_conditions(const SamplingOptions *options) {
    if (!has_capability(CAP_SYS_ADMIN) && !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
        return error_new("loading a BPF program takes privilege; run as root, or give spoor %s",
                         perf_paranoid_level() > 2 ? "CAP_SYS_ADMIN" : "CAP_BPF and CAP_PERFMON");
    TRY(perf_access_probe(&(PerfAccess){}));
    TRY(bpf_check_running_kernel());
    SCOPED(sampled_event_deinit) SampledEvent event;
    TRY(sampled_event_init(&event, options));
    if (event.attr.type == PERF_TYPE_TRACEPOINT)
        return error_new("only the perf source samples tracepoints");
    return nullptr;
}

static Error *configure(struct sampler_bpf *skeleton, const SamplingOptions *options) {
    struct stat pid_namespace;
    if (stat("/proc/self/ns/pid", &pid_namespace) != 0)
        return error_cure(error_system(errno, "cannot find our pid namespace"), "mount /proc");
    struct sampler_bpf__rodata *settings = skeleton->rodata;
    TRY(kernel_layout_read(&settings->layout));
    settings->pid_namespace =
        pid_namespace.st_ino == INITIAL_PID_NAMESPACE ? 0 : (uint32_t)pid_namespace.st_ino;
    settings->interval = MAX(SECOND / options->frequency, 1);
    settings->stack_limit = (uint32_t)MIN(options->stack_limit, COPY_LIMIT);
    settings->takes_switches = options->wall;
    settings->follows_pids =
        options->target == TARGET_COMMAND || options->target == TARGET_PROCESSES;
    bpf_program__set_autoload(skeleton->progs.inherit, settings->follows_pids);

    size_t cpus = MAX((size_t)sysconf(_SC_NPROCESSORS_ONLN), CPUS_PER_RING);
    size_t per_cpu = MIN(options->frequency * RING_BYTES_PER_HERTZ, CPU_RING_LIMIT);
    size_t total = MIN(cpus * per_cpu, ALL_RINGS_LIMIT);
    size_t size = LEAST_RING;
    while (size < 4 * (size_t)settings->stack_limit ||
           size * MIN(cpus / CPUS_PER_RING, RING_LIMIT) < total)
        size *= 2;
    settings->ring_size = (uint32_t)size;
    settings->ring_count = (uint32_t)((total + size - 1) / size);
    size_t rings = 0;
    struct bpf_map *map;
    bpf_object__for_each_map(map, skeleton->obj) {
        if (bpf_map__type(map) == BPF_MAP_TYPE_RINGBUF)
            bpf_map__set_max_entries(map, rings++ < settings->ring_count ? settings->ring_size
                                                                         : (uint32_t)getpagesize());
    }
    return nullptr;
}

// The verifier's log ends with its objection, and then a line of statistics.
static Error *explain_load_failure(int code, char *log) {
    char *statistics = strstr(log, "\nprocessed ");
    if (!statistics)
        return error_cure(error_system(code, "cannot load the BPF program"),
                          code == EPERM || code == ENOSYS
                              ? "allow bpf in the seccomp or security policy, outside any user "
                                "namespace (for a container: --cap-add BPF --cap-add PERFMON)"
                              : "it needs Linux 5.15 or later");
    *statistics = '\0';
    const char *objection = strrchr(log, '\n');
    return error_new("the kernel refused the BPF program (%s); it needs Linux 5.15 or later, and "
                     "no lockdown",
                     objection ? objection + 1 : log);
}

static Error *load(Loaded *loaded, const SamplingOptions *options) {
    SCOPED_FREE char *log = NEW_ARRAY(char, VERIFIER_LOG_SIZE);
    LIBBPF_OPTS(bpf_object_open_opts, how, .kernel_log_buf = log,
                .kernel_log_size = VERIFIER_LOG_SIZE - 1);
    libbpf_set_print(nullptr);
    struct sampler_bpf *skeleton = loaded->skeleton = sampler_bpf__open_opts(&how);
    if (!skeleton)
        return error_system(errno, "cannot open the BPF program");
    TRY(configure(skeleton, options));
    int result = sampler_bpf__load(skeleton);
    if (result)
        return explain_load_failure(-result, log);
    loaded->program.fd = bpf_program__fd(skeleton->progs.take_sample);
    loaded->program.ring_size = skeleton->rodata->ring_size;
    // A record's room may be larger than the limit, but no copy in it is.
    loaded->program.largest_record =
        sizeof(StackRecord) + skeleton->rodata->stack_limit + 2 * COPY_PAGE;
    struct bpf_map *map;
    bpf_object__for_each_map(map, skeleton->obj) {
        if (bpf_map__type(map) == BPF_MAP_TYPE_RINGBUF &&
            bpf_map__max_entries(map) == loaded->program.ring_size)
            VECTOR_PUSH(&loaded->program.rings, bpf_map__fd(map));
    }
    return nullptr;
}

// This comes last, so that every process that is sampled has side-band records too.
static Error *follow(struct sampler_bpf *skeleton, const PidVector *pids) {
    if (!skeleton->rodata->follows_pids)
        return nullptr;
    skeleton->links.inherit = bpf_program__attach(skeleton->progs.inherit);
    if (!skeleton->links.inherit)
        return error_system(errno, "cannot follow forks from BPF");
    VECTOR_FOR_EACH(pid, pids) {
        __atomic_fetch_or(&skeleton->bss->followed[*pid % PID_LIMIT / 64], UINT64_C(1) << *pid % 64,
                          __ATOMIC_RELAXED);
    }
    return nullptr;
}

Error *bpf_source_open(const SamplingOptions *options, Source **source) {
    TRY(check_conditions(options));
    Loaded *loaded = NEW(Loaded);
    loaded->program = (SampleProgram){
        .decode = decode, .learn = learn, .count_lost = count_lost, .destroy = destroy};
    SCOPED(destroy_scoped) SampleProgram *program = &loaded->program;
    TRY(load(loaded, options));
    SCOPED(source_destroy_scoped) Source *made = nullptr;
    TRY(sampler_open(options, TAKE(program), &made));
    TRY(follow(loaded->skeleton, &options->pids));
    *source = TAKE(made);
    return nullptr;
}
