#include "source/ptrace/probe.h"

#include <unistd.h>

static void keep_file(pid_t tid, const char *name, bool wanted, int *fd) {
    if (!wanted)
        fd_close(fd);
    else if (*fd < 0)
        *fd = procfs_open_of_thread(tid, name);
}

void probe_keep(Probe *probe, ProbeFiles files) {
    keep_file(probe->tid, "schedstat", files >= KEEP_SCHEDULE, &probe->schedule_fd);
    keep_file(probe->tid, "stat", files == KEEP_BOTH, &probe->stat_fd);
}

static bool read_text(pid_t tid, const char *name, int kept, char *text, size_t size) {
    SCOPED_FD int own = kept < 0 ? procfs_open_of_thread(tid, name) : -1;
    ssize_t got = pread(MAX(own, kept), text, size - 1, 0);
    text[MAX(got, 0)] = '\0';
    return got > 0;
}

bool probe_stat(const Probe *probe, ProcStat *stat) {
    char text[1280];
    return read_text(probe->tid, "stat", probe->stat_fd, text, sizeof text) &&
           procfs_parse_stat(text, stat);
}

bool probe_schedule(const Probe *probe, Schedule *schedule) {
    char text[80];
    read_text(probe->tid, "schedstat", probe->schedule_fd, text, sizeof text);
    char *at;
    schedule->cpu_time = strtoull(text, &at, 10);
    schedule->queue_time = strtoull(at, &at, 10);
    schedule->turns = strtoull(at, &at, 10);
    if (schedule->turns)
        return true;
    ProcStat stat = {};
    bool alive = probe_stat(probe, &stat);
    schedule->cpu_time = stat.cpu_time;
    return alive;
}
