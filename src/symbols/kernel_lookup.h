// Asks the running kernel for the name of one address, through a tiny BPF program. That takes
// microseconds, where the kernel takes tens of milliseconds to print /proc/kallsyms.
#pragma once

#include "symbols/kallsyms.h"

typedef struct KernelLookup KernelLookup;

// null without the right to load tracing programs, or before Linux 5.13.
KernelLookup *kernel_lookup_create(void);
void kernel_lookup_destroy(KernelLookup *lookup);

// The name lasts until the next call.
bool kernel_lookup_find(KernelLookup *lookup, uint64_t address, KernelSymbol *symbol);
