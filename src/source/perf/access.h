// What this kernel's perf events let us do, and what to tell the user where they refuse.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/error.h"

typedef struct {
    bool sees_kernel;
    bool tells_cgroups; // of version 2; Linux 5.7
    bool has_build_ids; // Linux 5.12
    bool counts_lost;   // Linux 6.0
} PerfAccess;

// Fails if no event at all may be opened.
[[nodiscard]] Error *perf_access_probe(PerfAccess *access);

// An event that counts nothing, is disabled, and needs the least rights.
struct perf_event_attr perf_dummy_attr(void);
// The system call: a descriptor that closes on exec, or -1 with errno.
int perf_open(const struct perf_event_attr *attr, pid_t pid, int cpu, unsigned long flags);

int perf_paranoid_level(void);
// Adds the cure to a refusal of something that `level` of perf_event_paranoid would allow.
[[nodiscard]] Error *perf_cure_refusal(Error *error, int level);

// How many bytes of rings we may map, if this user maps no others.
size_t perf_ring_budget(size_t online_cpus);
bool has_capability(unsigned capability);
