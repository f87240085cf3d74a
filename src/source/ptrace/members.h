// Keeps the tracer's processes in step with those of a cgroup and its descendants.
#pragma once

#include "source/ptrace/tracer.h"

typedef struct {
    char *folder;
    PidVector listed;
    Map refused; // by pid, so that each is tried once
} Members;

void members_deinit(Members *members);
// Seizes those that have joined and adds them to `joined`, and ceases to sample those that have
// left. Gives the first refusal among the newcomers, all of whom are tried.
[[nodiscard]] Error *members_update(Members *members, Tracer *tracer, PidVector *joined);
