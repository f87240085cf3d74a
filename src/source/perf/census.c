#include "source/perf/census.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "source/cgroup.h"
#include "source/snapshot.h"

typedef enum {
    STRANGER,
    HELD,     // the command, while it still runs our own code
    UNMAPPED, // its maps could not be read
    KNOWN,
} Standing;

static Standing standing_of(const Census *census, pid_t pid) {
    return (Standing)map_get(&census->standing, (uint64_t)pid);
}

static void set_standing(Census *census, pid_t pid, Standing standing) {
    *map_at(&census->standing, (uint64_t)pid) = standing;
}

static Error *watch_process(Census *census, pid_t pid) {
    int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (fd < 0) {
        int code = errno;
        int64_t leader = procfs_status_number(pid, "Tgid");
        if (leader > 0 && leader != pid)
            return error_new("%d is a thread; give its process, %ld", pid, leader);
        return error_system(code, "cannot attach to process %d", pid);
    }
    VECTOR_PUSH(&census->pidfds, fd);
    VECTOR_PUSH(&census->pids, pid);
    census->living++;
    if (epoll_ctl(census->exits, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN | EPOLLONESHOT}))
        return error_system(errno, "cannot watch process %d", pid);
    return nullptr;
}

Error *census_init(Census *census, const SamplingOptions *options) {
    *census = (Census){.target = options->target, .exits = epoll_create1(EPOLL_CLOEXEC)};
    if (options->target == TARGET_CGROUP)
        census->cgroup = memory_copy_string(options->cgroup);
    if (options->target == TARGET_COMMAND)
        set_standing(census, options->pids.items[0], HELD);
    if (options->target != TARGET_PROCESSES)
        return nullptr;
    VECTOR_FOR_EACH(pid, &options->pids)
        TRY(watch_process(census, *pid));
    if (census_all_gone(census))
        return error_system(ESRCH, "cannot attach to process %d", options->pids.items[0]);
    return nullptr;
}

void census_deinit(Census *census) {
    VECTOR_FOR_EACH(fd, &census->pidfds)
        close(*fd);
    VECTOR_FREE(&census->pidfds);
    VECTOR_FREE(&census->pids);
    fd_close(&census->exits);
    map_deinit(&census->standing);
    free(census->cgroup);
}

bool census_all_gone(Census *census) {
    for (struct epoll_event gone; census->living && epoll_wait(census->exits, &gone, 1, 0) > 0;)
        census->living--;
    return census->target == TARGET_PROCESSES && !census->living;
}

typedef struct {
    const EventSink *sink;
    bool saw_map;
} MapWatch;

static const UnwindResult *watch_for_maps(void *context, const Event *event) {
    MapWatch *watch = context;
    watch->saw_map |= event->kind == EVENT_MAP;
    return sink_deliver(watch->sink, event);
}

static void describe(Census *census, pid_t pid, uint64_t time, const EventSink *sink) {
    MapWatch watch = {sink};
    SCOPED(error_free_scoped)
    Error *error = snapshot_process(pid, time, &(EventSink){watch_for_maps, &watch});
    if (error && (error_code(error) == EACCES || error_code(error) == EPERM))
        sink_note(sink, "a process's mappings may not be read, so its stacks have no names; give "
                        "spoor CAP_SYS_PTRACE");
    set_standing(census, pid, watch.saw_map ? KNOWN : UNMAPPED);
}

Error *census_take(Census *census, uint64_t time, const EventSink *sink) {
    if (census->target == TARGET_SYSTEM)
        TRY(procfs_list_processes(&census->pids));
    if (census->target == TARGET_CGROUP)
        cgroup_list_processes(census->cgroup, &census->pids);
    VECTOR_FOR_EACH(pid, &census->pids) {
        if (*pid > 0 && standing_of(census, *pid) == STRANGER)
            describe(census, *pid, time, sink);
    }
    return nullptr;
}

bool census_admit(Census *census, const Event *event, const EventSink *sink) {
    // 0 is the idle task or one outside our pid namespace, and -1 one that has been reaped.
    if (event->pid <= 0 || event->tid <= 0)
        return false;
    if (event->kind == EVENT_EXEC) {
        set_standing(census, event->pid, KNOWN);
        return true;
    }
    if (event->kind == EVENT_FORK && event->pid != event->fork.parent_pid)
        return true;
    Standing standing = standing_of(census, event->pid);
    if (standing == STRANGER && event->kind != EVENT_EXIT)
        describe(census, event->pid, event->time, sink);
    return standing != HELD;
}

void census_complete_fork(Census *census, const Event *fork, const EventSink *sink) {
    if (fork->pid == fork->fork.parent_pid)
        return;
    if (standing_of(census, fork->fork.parent_pid) == KNOWN)
        set_standing(census, fork->pid, KNOWN);
    else
        describe(census, fork->pid, fork->time, sink);
}
