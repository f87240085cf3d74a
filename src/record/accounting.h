// The CPU time that the kernel has charged the target, to hold against what the samples saw.
#pragma once

#include "source/source.h"

typedef struct {
    const SamplingOptions *target;
    U64Vector readings; // the latest, by process, or the cgroup's
    uint64_t total;     // since it was last taken
} CpuAccount;

void cpu_account_init(CpuAccount *account, const SamplingOptions *target);
void cpu_account_deinit(CpuAccount *account);

// Reads the target's time. What it has gained goes into the total only if it was being sampled.
// A process's time is lost with it, so call this now and then.
void cpu_account_update(CpuAccount *account, bool was_sampled);
uint64_t cpu_account_take(CpuAccount *account);
