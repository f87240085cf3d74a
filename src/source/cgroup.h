// A cgroup v2 folder as a target.
#pragma once

#include "process/procfs.h"

// `*fd` is the caller's to close, after a failure too.
[[nodiscard]] Error *cgroup_open(const char *path, int *fd);
// Replaces the vector's contents with the processes in it and below it. 0 stands for each that is
// outside our pid namespace.
void cgroup_list_processes(char *folder, PidVector *pids);
