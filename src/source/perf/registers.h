// Registers as perf events number them.
#pragma once

#include "unwind/arch.h"

// The sample_regs_user mask of all that unwinding can use.
uint64_t perf_register_mask(Arch machine);

// `values` holds a uint64_t for each bit of `mask`. False if such a task cannot be unwound.
bool perf_registers_decode(Arch machine, bool is_32_bit, uint64_t mask, const uint8_t *values,
                           Registers *registers);
// An NMI that interrupts the kernel reports all ones for what system calls do not save.
void perf_registers_forget_unsaved(Registers *registers);
