#include "source/perf/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/map.h"
#include "source/cgroup.h"
#include "source/perf/cpus.h"
#include "source/perf/stream_plan.h"

// A pass finds the threads that began during the one before, from threads not yet covered.
enum { ATTACH_PASSES = 4, ALL_TASKS = -1 };
constexpr size_t ROOMY_RING = 8 * MIB;

static Error *watch_ring(Streams *streams, int fd, Ring ring, StreamKind kind) {
    ring.tag = kind;
    VECTOR_PUSH(&streams->rings.rings, ring);
    int set = kind == STREAM_SIDE_BAND ? streams->side_band_poll : streams->flood_poll;
    if (epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN | EPOLLET}) != 0)
        return error_system(errno, "cannot watch a ring");
    return nullptr;
}

Error *streams_add_ring(Streams *streams, int fd, size_t size, size_t largest_record) {
    Ring ring;
    TRY(ring_map_bpf(fd, size, largest_record, &ring));
    return watch_ring(streams, fd, ring, STREAM_SAMPLES);
}

// The rest of the ring is for the time that we take to wake.
static uint32_t wake_mark(size_t ring_size) {
    return (uint32_t)(ring_size / (ring_size >= ROOMY_RING ? 2 : 4));
}

static Error *add_cpu(Streams *streams, uint32_t number) {
    VECTOR_PUSH(&streams->cpus, (StreamCpu){number, 0, {[0 ... STREAM_COUNT - 1] = -1}});
    for (StreamKind kind = 0; kind < STREAM_COUNT; kind++) {
        Stream *stream = &streams->of[kind];
        if (!stream->ring_size)
            continue;
        // A mapped file must be opened before it is deleted, so any side-band record wakes us.
        struct perf_event_attr attr = perf_dummy_attr();
        attr.watermark = true;
        attr.wakeup_watermark = kind == STREAM_SIDE_BAND ? 1 : wake_mark(stream->ring_size);
        int fd = VECTOR_LAST(&streams->cpus).ring_owners[kind] =
            perf_open(&attr, 0, (int)number, 0);
        if (fd < 0)
            return perf_cure_refusal(error_system(errno, "cannot open perf events"), 2);
        Ring ring;
        TRY(ring_map_perf(fd, stream->ring_size, &stream->layout, &ring));
        TRY(watch_ring(streams, fd, ring, kind));
    }
    return nullptr;
}

static void drop_rings(Streams *streams) {
    VECTOR_FOR_EACH(ring, &streams->rings.rings)
        ring_unmap(ring);
    VECTOR_FOR_EACH(cpu, &streams->cpus) {
        for (StreamKind kind = 0; kind < STREAM_COUNT; kind++)
            fd_close(&cpu->ring_owners[kind]);
    }
    streams->rings.rings.count = streams->cpus.count = 0;
}

static Error *add_online_cpus(Streams *streams) {
    VECTOR_FOR_EACH(number, &streams->online)
        TRY(add_cpu(streams, *number));
    return nullptr;
}

// The budget is shared with this user's other profilers, so only trying tells what is left.
static Error *make_rings(Streams *streams) {
    for (;;) {
        Error *error = add_online_cpus(streams);
        if (!error || (error_code(error) != EPERM && error_code(error) != ENOMEM))
            return error;
        if (!streams_shrink_a_ring(streams))
            return error_cure(error, "raise the limit on locked memory with `ulimit -l`");
        error_free(error);
        drop_rings(streams);
    }
}

static Error *explain_refusal(const Streams *streams, int code, pid_t task) {
    if (code == ESRCH || (code == ENODEV && task == ALL_TASKS && streams->event.is_clock))
        return nullptr; // the thread has ended, or the CPU gone offline
    if ((code == EACCES || code == EPERM) && task != ALL_TASKS)
        return error_cure(error_system(code, "cannot sample thread %d", task),
                          "run as its owner, or give spoor CAP_PERFMON and CAP_SYS_PTRACE");
    if (code == EACCES || code == EPERM)
        return perf_cure_refusal(error_system(code, "cannot sample whole CPUs"), 0);
    if (code == EMFILE)
        return error_cure(error_system(code, "cannot open perf events"), "raise `ulimit -n`");
    if (code == ENOENT && streams->cgroup_fd >= 0 && streams->event.is_clock)
        return error_new("cannot sample the cgroup: the perf_event controller is not on its "
                         "hierarchy; unmount that controller from cgroup v1");
    if (code == ENOENT || code == EOPNOTSUPP || code == ENODEV || code == EINVAL)
        return error_new("this machine cannot sample %s (a virtual one often has no hardware "
                         "counters); choose another event, or leave out -e",
                         streams->event.name);
    return error_system(code, "cannot open the event %s", streams->event.name);
}

static Error *open_event(Streams *streams, Shelf *shelf, StreamKind kind, const StreamCpu *cpu,
                         pid_t task) {
    const Stream *stream = &streams->of[kind];
    struct perf_event_attr attr = stream->attr;
    if (!sampled_event_aim(&streams->event, cpu->number, &attr))
        return nullptr;
    bool in_cgroup = streams->cgroup_fd >= 0;
    bool flows = !attr.enable_on_exec && (kind == STREAM_SIDE_BAND || streams->sampling);
    attr.disabled = !flows || stream->program >= 0;
    int fd = perf_open(&attr, in_cgroup ? streams->cgroup_fd : task, (int)cpu->number,
                       in_cgroup ? PERF_FLAG_PID_CGROUP : 0);
    if (fd < 0)
        return explain_refusal(streams, errno, task);
    VECTOR_PUSH(&shelf->events, (ShelvedEvent){fd, (uint16_t)cpu->number, kind});
    // A program leaves its event nothing to write but news of throttling.
    int ring = cpu->ring_owners[stream->program < 0 ? kind : STREAM_SIDE_BAND];
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring) != 0 && errno != ENODEV)
        return error_system(errno, "cannot give an event its ring");
    if (stream->program >= 0 && (ioctl(fd, PERF_EVENT_IOC_SET_BPF, stream->program) != 0 ||
                                 (flows && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) != 0)))
        return error_system(errno, "cannot attach the BPF program to %s", streams->event.name);
    return nullptr;
}

static Error *open_on_cpu(Streams *streams, Shelf *shelf, const StreamCpu *cpu, pid_t task) {
    for (StreamKind kind = 0; kind < STREAM_COUNT; kind++) {
        if (streams->of[kind].used && streams->of[kind].per_task == (task != ALL_TASKS))
            TRY(open_event(streams, shelf, kind, cpu, task));
    }
    return nullptr;
}

typedef struct {
    Streams *streams;
    StreamCpu *cpu;
} CpuOpening;

// The events of a CPU that went offline stay dead, so any earlier ones are replaced.
static Error *open_whole_cpu(Shelf *shelf, void *context) {
    CpuOpening *opening = context;
    size_t kept = 0;
    VECTOR_FOR_EACH(event, &shelf->events) {
        if (event->cpu == opening->cpu->number && !opening->streams->of[event->stream].per_task)
            close(event->fd);
        else
            shelf->events.items[kept++] = *event;
    }
    shelf->events.count = kept;
    opening->cpu->incarnation = cpu_incarnation(opening->cpu->number);
    return open_on_cpu(opening->streams, shelf, opening->cpu, ALL_TASKS);
}

typedef struct {
    Streams *streams;
    PidVector tasks;
    size_t done, events_per_task;
} TaskOpening;

static Error *open_tasks(Shelf *shelf, void *context) {
    TaskOpening *opening = context;
    for (; opening->done < opening->tasks.count &&
           shelf->events.count + opening->events_per_task <= shelf->room;
         opening->done++) {
        VECTOR_FOR_EACH(cpu, &opening->streams->cpus)
            TRY(open_on_cpu(opening->streams, shelf, cpu, opening->tasks.items[opening->done]));
    }
    return nullptr;
}

static void list_new_threads(const PidVector *pids, Map *seen, PidVector *tasks) {
    SCOPED_VECTOR PidVector tids = {};
    VECTOR_FOR_EACH(pid, pids) {
        error_free(procfs_list_threads(*pid, &tids));
        VECTOR_FOR_EACH(tid, &tids) {
            if (!(*map_at(seen, (uint64_t)*tid))++)
                VECTOR_PUSH(tasks, *tid);
        }
    }
}

static void task_opening_deinit(TaskOpening *opening) {
    VECTOR_FREE(&opening->tasks);
}

static Error *attach_to_tasks(Streams *streams, const PidVector *pids) {
    SCOPED(task_opening_deinit) TaskOpening opening = {streams};
    SCOPED_VECTOR U32Vector shared = {};
    VECTOR_FOR_EACH(cpu, &streams->cpus) {
        for (StreamKind kind = 0; kind < STREAM_COUNT; kind++) {
            if (streams->of[kind].per_task)
                VECTOR_PUSH(&shared, (uint32_t)cpu->ring_owners[kind]);
        }
    }
    opening.events_per_task = shared.count;
    SCOPED(map_deinit) Map seen = {};
    for (int pass = 0; pass < ATTACH_PASSES; pass++) {
        if (streams->target == TARGET_PROCESSES)
            list_new_threads(pids, &seen, &opening.tasks);
        else if (!pass)
            VECTOR_PUSH(&opening.tasks, pids->items[0]);
        streams->may_duplicate |= pass && opening.done < opening.tasks.count;
        while (opening.done < opening.tasks.count)
            TRY(shelves_fill(&streams->shelves, shared.count, &shared, open_tasks, &opening));
    }
    return nullptr;
}

Error *streams_init(Streams *streams, const SamplingOptions *options, int program) {
    *streams = (Streams){.target = options->target,
                         .sampling = options->target == TARGET_COMMAND && !options->paused,
                         .cgroup_fd = -1,
                         .side_band_poll = epoll_create1(EPOLL_CLOEXEC),
                         .flood_poll = epoll_create1(EPOLL_CLOEXEC)};
    TRY(perf_access_probe(&streams->access));
    TRY(sampled_event_init(&streams->event, options));
    TRY(cpus_online(&streams->online));
    if (options->target == TARGET_CGROUP)
        TRY(cgroup_open(options->cgroup, &streams->cgroup_fd));
    streams_plan(streams, options, program);
    TRY(make_rings(streams));
    VECTOR_FOR_EACH(cpu, &streams->cpus)
        TRY(shelves_use_first(&streams->shelves, open_whole_cpu, &(CpuOpening){streams, cpu}));
    return streams->of[STREAM_SIDE_BAND].per_task ? attach_to_tasks(streams, &options->pids)
                                                  : nullptr;
}

void streams_deinit(Streams *streams) {
    shelves_deinit(&streams->shelves);
    drop_rings(streams);
    ring_set_deinit(&streams->rings);
    VECTOR_FREE(&streams->cpus);
    VECTOR_FREE(&streams->online);
    sampled_event_deinit(&streams->event);
    fd_close(&streams->cgroup_fd);
    fd_close(&streams->side_band_poll);
    fd_close(&streams->flood_poll);
}

static Error *switch_events(Shelf *shelf, void *context) {
    const Streams *streams = context;
    unsigned long request = streams->sampling ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
    VECTOR_FOR_EACH(event, &shelf->events) {
        if (event->stream != STREAM_SIDE_BAND && ioctl(event->fd, request, 0) != 0)
            return error_system(errno, "cannot switch sampling on or off");
    }
    return nullptr;
}

Error *streams_set_sampling(Streams *streams, bool sampling) {
    streams->sampling = sampling;
    return shelves_for_each(&streams->shelves, switch_events, streams);
}

static StreamCpu *find_cpu(const Streams *streams, uint32_t number) {
    VECTOR_FOR_EACH(cpu, &streams->cpus) {
        if (cpu->number == number)
            return cpu;
    }
    return nullptr;
}

Error *streams_follow_cpus(Streams *streams, bool *missed) {
    TRY(cpus_online(&streams->online));
    VECTOR_FOR_EACH(number, &streams->online) {
        if (!find_cpu(streams, *number) && !streams->of[STREAM_SIDE_BAND].per_task)
            TRY(add_cpu(streams, *number));
        StreamCpu *cpu = find_cpu(streams, *number);
        *missed |= !cpu;
        if (!cpu || streams->of[STREAM_SAMPLES].per_task ||
            cpu->incarnation == cpu_incarnation(*number))
            continue;
        sampled_event_find_pmus(&streams->event, PMU_FOLDER);
        TRY(shelves_use_first(&streams->shelves, open_whole_cpu, &(CpuOpening){streams, cpu}));
    }
    return nullptr;
}

typedef struct {
    const Streams *streams;
    uint64_t lost;
} LossCount;

// A program counts its own losses. Its event's count is of no samples of ours: at high rates Linux
// 7.3 raises it even while the CPU is idle.
static Error *count_lost(Shelf *shelf, void *context) {
    LossCount *count = context;
    VECTOR_FOR_EACH(event, &shelf->events) {
        struct {
            uint64_t value, lost;
        } counts;
        if (count->streams->of[event->stream].program < 0 &&
            read(event->fd, &counts, sizeof counts) == sizeof counts)
            count->lost += counts.lost;
    }
    return nullptr;
}

Error *streams_close(Streams *streams, uint64_t *lost) {
    LossCount count = {streams};
    TRY(shelves_for_each(&streams->shelves, count_lost, &count));
    *lost = count.lost;
    shelves_deinit(&streams->shelves);
    return nullptr;
}
