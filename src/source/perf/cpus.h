// Sets of CPUs, as sysfs lists them.
#pragma once

#include "base/vector.h"

// Replaces `cpus` with those of a file that reads like "0-3,8".
[[nodiscard]] Error *cpus_read(const char *path, U32Vector *cpus);
[[nodiscard]] Error *cpus_online(U32Vector *cpus);
// Changes whenever the CPU comes online anew, as after a suspend, however briefly it was away.
uint64_t cpu_incarnation(uint32_t cpu);
