// Names for the kernel, its modules and BPF programs, by run-time address.
#pragma once

#include "object/finder.h"
#include "symbols/name_source.h"

// The name of all kernel code that has no other. A run of such frames is shown as one.
#define NAMELESS_KERNEL "[kernel]"

// The kernel that was sampled. The running one's symbols serve only if it is the same build.
typedef struct {
    bool is_running;         // sampled just now, so nothing else need be filled in
    BuildId build_id;        // may be empty
    const char *release;     // as `uname -r`, or null
    const char *anchor;      // a symbol such as "_text", or null
    uint64_t anchor_address; // where that was while sampling
} KernelIdentity;

NameSource *kernel_names_create(const KernelIdentity *kernel, Finder *finder);
// Tells of code that the kernel made at `time`, such as a BPF program. Safe from any thread.
void kernel_names_add(NameSource *names, uint64_t start, uint64_t size, uint64_t time,
                      const char *name);
// The running kernel's.
BuildId kernel_build_id(void);

// Kernels are put at a random address, which is how two boots can be told apart. Whether code at
// this address is where it lies with that turned off.
bool kernel_is_at_fixed_address(uint64_t address);
