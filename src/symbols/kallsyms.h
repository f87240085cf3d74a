// The kernel's list of its symbols, as /proc/kallsyms gives it.
#pragma once

#include "base/buffer.h"
#include "symbols/range_index.h"

typedef enum { KERNEL_CORE, KERNEL_MODULE, KERNEL_BPF } KernelPart;

typedef struct {
    const char *name;
    uint64_t start;
    KernelPart part;
} KernelSymbol;

// Zeroed, it is empty.
typedef struct {
    Buffer text;
    RangeIndex functions; // values are offsets of names in `text`
} Kallsyms;

// Takes over the text. Hidden addresses, which read as zero, give no functions.
void kallsyms_parse(Kallsyms *symbols, Buffer *text);
void kallsyms_deinit(Kallsyms *symbols);

bool kallsyms_find(const Kallsyms *symbols, uint64_t address, KernelSymbol *symbol);
// The address of a function or of a mark in the code, such as _text; or 0.
uint64_t kallsyms_address_of(const Kallsyms *symbols, const char *name);
// The part that the text after a symbol's name tells, such as "[bpf]".
KernelPart kernel_part_of(const char *owner);
