// Names for one process's generated code, from its perf map and its jitdump. Runtimes buffer these
// files or write them on exit, so ask as late as possible.
#pragma once

#include "base/root.h"
#include "symbols/name_source.h"

// `own_pid` is the pid that the process sees. `program` picks the advice for nameless code.
// A map last written before `start_clock` (ns since 1970, or 0) is an earlier owner's of the pid.
NameSource *jit_names_create(Root *root, pid_t own_pid, uint64_t start_clock, const char *program);
// Tells of a jit-PID.dump that the process mapped, and opens it at once. Safe from any thread.
void jit_names_add_dump(NameSource *names, const char *path);
