#include "process/tracker.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "process/mappings.h"
#include "process/procfs.h"

// A thread's last samples follow its exit record.
constexpr uint64_t LINGER = 500 * MILLISECOND;
constexpr uint64_t MAPS_READ_INTERVAL = 100 * MILLISECOND;

static void set_text(char **field, const char *text) {
    char *copy = text ? memory_copy_string(text) : nullptr;
    free(*field);
    *field = copy;
}

static void set_exited(TrackedThread *thread, bool exited) {
    thread->process->living_threads += (size_t)(thread->exited - exited);
    thread->exited = exited;
}

static void remove_thread(Tracker *tracker, TrackedThread *thread) {
    set_exited(thread, true);
    *thread->link = thread->next;
    if (thread->next)
        thread->next->link = thread->link;
    map_remove(&tracker->threads, (uint32_t)thread->tid);
    if (thread->attachment)
        tracker->release_attachment(thread->attachment);
    free(thread->name);
    free(thread);
}

static void destroy_process(Tracker *tracker, TrackedProcess *process) {
    if (!process)
        return;
    while (process->threads)
        remove_thread(tracker, process->threads);
    address_space_deinit(&process->space);
    name_source_release(process->jit_names);
    root_release(process->root);
    free(process->name);
    free(process->cgroup);
    free(process->arguments);
    free(process);
}

void tracker_init(Tracker *tracker, Finder *finder) {
    *tracker = (Tracker){};
    binary_store_init(&tracker->binaries, finder);
}

static void forget_cgroups(Tracker *tracker) {
    map_deinit(&tracker->cgroups);
    strings_deinit(&tracker->cgroup_paths);
}

void tracker_deinit(Tracker *tracker) {
    MAP_FOR_EACH(slot, &tracker->processes)
        destroy_process(tracker, map_slot_pointer(slot));
    map_deinit(&tracker->processes);
    map_deinit(&tracker->threads);
    forget_cgroups(tracker);
    binary_store_deinit(&tracker->binaries);
}

static TrackedProcess *find_process(const Tracker *tracker, pid_t pid) {
    return map_get_pointer(&tracker->processes, (uint32_t)pid);
}

// Replaces the pid's earlier owner, which may be `origin` itself.
static TrackedProcess *add_process(Tracker *tracker, pid_t pid, const char *name,
                                   const TrackedProcess *origin, uint64_t time) {
    TrackedProcess *process = NEW(TrackedProcess);
    *process = (TrackedProcess){.pid = pid, .start_time = time, .losses_seen = tracker->losses};
    set_text(&process->name, name);
    if (origin) {
        process->parent_pid = origin->pid == pid ? origin->parent_pid : origin->pid;
        process->root = root_retain(origin->root);
        set_text(&process->cgroup, origin->cgroup);
    }
    destroy_process(tracker, find_process(tracker, pid));
    map_put_pointer(&tracker->processes, (uint32_t)pid, process);
    return process;
}

static TrackedThread *add_thread(Tracker *tracker, TrackedProcess *process, pid_t tid,
                                 const char *name) {
    TrackedThread *thread = NEW(TrackedThread);
    set_text(&thread->name, name);
    TrackedThread *earlier = map_get_pointer(&tracker->threads, (uint32_t)tid);
    if (earlier)
        remove_thread(tracker, earlier);
    *thread = (TrackedThread){tid, thread->name, process, process->threads, &process->threads};
    if (thread->next)
        thread->next->link = &thread->next;
    process->threads = thread;
    process->living_threads++;
    map_put_pointer(&tracker->threads, (uint32_t)tid, thread);
    return thread;
}

static TrackedProcess *need_process(Tracker *tracker, pid_t pid) {
    TrackedProcess *process = find_process(tracker, pid);
    if (process)
        return process;
    ProcStat stat = {};
    snprintf(stat.name, sizeof stat.name, pid ? "[pid %d]" : "[idle]", pid);
    if (tracker->live)
        error_free(procfs_read_stat(pid, 0, &stat));
    process = add_process(tracker, pid, stat.name, nullptr, 0);
    process->has_run = true;
    process->losses_seen--;
    return process;
}

TrackedThread *tracker_thread(Tracker *tracker, pid_t pid, pid_t tid) {
    TrackedThread *thread = map_get_pointer(&tracker->threads, (uint32_t)tid);
    if (LIKELY(thread && thread->process->pid == pid))
        return thread;
    TrackedProcess *process = need_process(tracker, pid);
    return add_thread(tracker, process, tid, process->name);
}

void tracker_fork(Tracker *tracker, pid_t pid, pid_t tid, pid_t parent_pid, pid_t parent_tid,
                  uint64_t time) {
    TrackedProcess *parent =
        pid == parent_pid ? need_process(tracker, pid) : find_process(tracker, parent_pid);
    const TrackedThread *creator = map_get_pointer(&tracker->threads, (uint32_t)parent_tid);
    if (!parent) {
        destroy_process(tracker, find_process(tracker, pid));
        map_remove(&tracker->processes, (uint32_t)pid);
        TrackedProcess *orphan = tracker_thread(tracker, pid, tid)->process;
        orphan->parent_pid = parent_pid;
        orphan->start_time = time;
        return;
    }
    SCOPED_FREE char *name = memory_copy_string(creator ? creator->name : parent->name);
    TrackedProcess *process = parent;
    if (pid != parent_pid) {
        process = add_process(tracker, pid, name, parent, time);
        address_space_copy(&process->space, &parent->space);
        process->layout = parent->layout;
        set_text(&process->arguments, parent->arguments);
        process->jit_names = name_source_retain(parent->jit_names);
        process->jit_is_inherited = process->is_fork = true;
        process->jit_time = parent->jit_time ?: time;
        process->program = parent->program;
        process->entry_sp = parent->entry_sp;
        process->losses_seen = parent->losses_seen;
        process->has_run = true;
    }
    add_thread(tracker, process, tid, name);
}

// /proc is some milliseconds ahead of us, and may show a later program or another process.
static bool read_own_stat(const TrackedProcess *process, ProcStat *stat) {
    SCOPED(error_free_scoped) Error *gone = procfs_read_stat(process->pid, 0, stat);
    return !gone && strcmp(stat->name, process->name) == 0;
}

// The result lies in `contents`, and is null if /proc does not tell.
static const char *read_cgroup(const TrackedProcess *process, Buffer *contents) {
    buffer_u8(contents, '\n');
    error_free(procfs_read(process->pid, "cgroup", contents));
    char *unified = strstr(buffer_as_string(contents), "\n0::");
    if (!unified)
        return nullptr;
    unified += strlen("\n0::");
    return strsep(&unified, "\n");
}

static void read_arguments(TrackedProcess *process) {
    SCOPED_VECTOR Buffer words = {};
    error_free(procfs_read(process->pid, "cmdline", &words));
    ProcStat stat;
    if (!words.count || !read_own_stat(process, &stat))
        return;
    for (size_t index = 0; index + 1 < words.count; index++)
        words.items[index] = words.items[index] ? words.items[index] : ' ';
    set_text(&process->arguments, buffer_as_string(&words));
    process->revision++;
}

void tracker_exec(Tracker *tracker, pid_t pid, const char *name, uint64_t time) {
    TrackedProcess *process = find_process(tracker, pid);
    if (time || !process || !process->living_threads) {
        process = add_process(tracker, pid, name, process, time);
        process->has_run = !time;
        add_thread(tracker, process, pid, name);
    }
    // A short life may be over before its first sample is handled, so these are read early.
    SCOPED_VECTOR Buffer contents = {};
    if (tracker->live && !process->cgroup)
        set_text(&process->cgroup, read_cgroup(process, &contents));
    if (tracker->live && tracker->keep_arguments)
        read_arguments(process);
}

void tracker_rename(Tracker *tracker, pid_t pid, pid_t tid, const char *name) {
    TrackedThread *thread = tracker_thread(tracker, pid, tid);
    set_text(&thread->name, name);
    if (pid == tid)
        set_text(&thread->process->name, name);
    thread->process->revision++;
}

void tracker_exit(Tracker *tracker, pid_t pid, pid_t tid, uint64_t time) {
    TrackedThread *thread = map_get_pointer(&tracker->threads, (uint32_t)tid);
    if (thread && thread->process->pid == pid) {
        set_exited(thread, true);
        thread->exit_time = time;
    }
}

void tracker_map(Tracker *tracker, pid_t pid, const MapEvent *map, uint64_t time) {
    TrackedProcess *process = find_process(tracker, pid);
    process = process ? process : tracker_thread(tracker, pid, pid)->process;
    mappings_add(tracker, process, map, time);
    // The exec itself may have been seen too early for them, and the next sample may be too late.
    if (tracker->live && tracker->keep_arguments && !process->arguments && !process->has_run)
        read_arguments(process);
}

void tracker_lost(Tracker *tracker) {
    tracker->losses++;
}

// An id is the inode of its folder. /proc may show a cgroup that the process has moved to since.
static bool is_cgroup_of(uint64_t id, const char *path) {
    static const char *const mounts[] = {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"};
    for (size_t index = 0; id && path && index < COUNT_OF(mounts); index++) {
        SCOPED_FREE char *folder = memory_printf("%s%s", mounts[index], path);
        struct stat status;
        if (stat(folder, &status) == 0 && status.st_ino == id)
            return true;
    }
    return false;
}

// Most processes have learnt all of this from their parents. The id of their cgroup shows that, or
// else one reading does.
static void inspect(Tracker *tracker, TrackedProcess *process) {
    process->inspected = true;
    if (tracker->keep_arguments && !process->arguments)
        read_arguments(process);
    SCOPED_VECTOR Buffer contents = {};
    const char *confirmed = map_get_pointer(&tracker->cgroups, process->cgroup_id);
    const char *cgroup = confirmed ?: read_cgroup(process, &contents);
    if (!confirmed && is_cgroup_of(process->cgroup_id, cgroup)) {
        confirmed = strings_keep(&tracker->cgroup_paths, cgroup);
        map_put_pointer(&tracker->cgroups, process->cgroup_id, confirmed);
    }
    bool has_moved = cgroup && (!process->cgroup || strcmp(cgroup, process->cgroup) != 0);
    ProcStat stat;
    bool is_own =
        (!process->parent_pid || (has_moved && !confirmed)) && read_own_stat(process, &stat);
    if (is_own && !process->parent_pid)
        process->parent_pid = stat.parent;
    if (has_moved && (confirmed || is_own)) {
        set_text(&process->cgroup, cgroup);
        process->revision++;
    }
}

// A process has one cgroup in a profile, so one that moves gets that of most of its recent samples.
static void vote_for_cgroup(TrackedProcess *process, uint64_t id) {
    enum { LARGEST_LEAD = 1000 };
    if (id == process->cgroup_id) {
        process->cgroup_lead += process->cgroup_lead < LARGEST_LEAD;
    } else if (process->cgroup_lead) {
        process->cgroup_lead--;
    } else {
        process->cgroup_id = id;
        process->inspected = false;
    }
}

void tracker_prepare(Tracker *tracker, TrackedProcess *process, uint64_t pc, uint64_t cgroup_id,
                     uint64_t time) {
    if (!tracker->live)
        return;
    if (cgroup_id)
        vote_for_cgroup(process, cgroup_id);
    // In the middle of exec, /proc does not show the new arguments yet.
    if (UNLIKELY(!process->inspected || (process->has_run && !process->inspected_after_exec))) {
        process->inspected_after_exec = process->has_run;
        inspect(tracker, process);
    }
    // Code can also appear with no record at all, through mremap.
    bool doubtful = process->losses_seen != tracker->losses ||
                    (process->has_run && !address_space_find(&process->space, pc));
    if (LIKELY(!doubtful) || !pc || time - process->maps_read_time < MAPS_READ_INTERVAL)
        return;
    process->maps_read_time = time;
    process->losses_seen = tracker->losses;
    // Under another name it has gone on to another program, unless its exec is what was lost.
    ProcStat stat;
    if (read_own_stat(process, &stat) || !address_space_find(&process->space, pc))
        mappings_read_again(tracker, process, time);
}

void tracker_sweep(Tracker *tracker, uint64_t time) {
    bool exits_may_be_lost = tracker->live && tracker->losses != tracker->losses_swept;
    tracker->losses_swept = tracker->losses;
    forget_cgroups(tracker);
    SCOPED_VECTOR PidVector ended = {};
    MAP_FOR_EACH(slot, &tracker->processes) {
        TrackedProcess *process = map_slot_pointer(slot);
        for (TrackedThread *thread = process->threads, *next; thread; thread = next) {
            next = thread->next;
            if (thread->exited && time > thread->exit_time + LINGER)
                remove_thread(tracker, thread);
            else if (exits_may_be_lost && !thread->exited && kill(thread->tid, 0) && errno == ESRCH)
                tracker_exit(tracker, process->pid, thread->tid, time);
        }
        if (!process->threads)
            VECTOR_PUSH(&ended, process->pid);
    }
    VECTOR_FOR_EACH(pid, &ended) {
        destroy_process(tracker, find_process(tracker, *pid));
        map_remove(&tracker->processes, (uint32_t)*pid);
    }
    if (tracker->live)
        binary_store_sweep(&tracker->binaries);
}

static const CodeRegion *find_code(void *context, uint64_t address) {
    const TrackedProcess *process = context;
    const Region *region = address_space_find(&process->space, address);
    return region ? &region->code : nullptr;
}

static bool read_code(void *context, uint64_t address, void *out, size_t size) {
    const TrackedProcess *process = context;
    return process_read_memory(process->pid, address, out, size);
}

static uint64_t read_entry_sp(void *context) {
    TrackedProcess *process = context;
    ProcStat stat;
    if (!process->entry_sp && !process->sought_entry_sp && read_own_stat(process, &stat))
        process->entry_sp = stat.start_stack;
    process->sought_entry_sp = process->has_run;
    return process->entry_sp;
}

UnwindTarget tracker_unwind_target(const Tracker *tracker, TrackedProcess *process) {
    return (UnwindTarget){.find = find_code,
                          .read_code = tracker->live ? read_code : nullptr,
                          .context = process,
                          .entry_sp = tracker->live ? read_entry_sp : nullptr,
                          .layout = process->layout};
}
