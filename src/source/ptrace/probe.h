// What the scheduler says about a thread, read from /proc without disturbing it.
#pragma once

#include "process/procfs.h"

// Exact while the thread is off the CPU; on it, `cpu_time` lags by up to a scheduler tick.
typedef struct {
    uint64_t cpu_time;
    uint64_t queue_time; // spent waiting for a CPU
    uint64_t turns;      // how often it was given one; 0 where the kernel does not count
} Schedule;

typedef struct {
    pid_t tid;
    int schedule_fd, stat_fd; // or -1: the file is opened for each reading
} Probe;

static inline Probe probe_of(pid_t tid) {
    return (Probe){tid, -1, -1};
}

// An open file is several times cheaper to read. Each value is a number of descriptors.
typedef enum { KEEP_NOTHING, KEEP_SCHEDULE, KEEP_BOTH } ProbeFiles;

static inline size_t probe_descriptors(const Probe *probe) {
    return (size_t)(probe->schedule_fd >= 0) + (probe->stat_fd >= 0);
}

void probe_keep(Probe *probe, ProbeFiles files);

// Both fail once the thread has gone.
bool probe_schedule(const Probe *probe, Schedule *schedule);
bool probe_stat(const Probe *probe, ProcStat *stat);

static inline bool schedule_has_moved(const Schedule *before, const Schedule *after) {
    return !after->turns || after->turns != before->turns || after->cpu_time != before->cpu_time;
}
