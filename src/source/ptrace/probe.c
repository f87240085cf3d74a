#include "source/ptrace/probe.h"

#include <fcntl.h>
#include <unistd.h>

// /proc/TID/stat would add up the whole process.
static int open_file(pid_t tid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", tid, tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

void probe_open(Probe *probe) {
    probe->stat_fd = open_file(probe->tid, "stat");
    if (probe->stat_fd >= 0)
        probe->schedule_fd = open_file(probe->tid, "schedstat");
}

void probe_close(Probe *probe) {
    fd_close(&probe->schedule_fd);
    fd_close(&probe->stat_fd);
}

static bool read_text(pid_t tid, const char *name, int kept, char *text, size_t size) {
    SCOPED_FD int own = kept < 0 ? open_file(tid, name) : -1;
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
    ProcStat stat = {0};
    bool alive = probe_stat(probe, &stat);
    schedule->cpu_time = stat.cpu_time;
    return alive;
}
