// The calling thread's registers, now or as a signal found them.
#pragma once

#include <signal.h>
#include <ucontext.h>

#include "unwind/arch.h"

#define REGISTER_BIT(number) (UINT64_C(1) << (number))

#if defined(__x86_64__)

enum { HOST_PC = X86_64_RIP, HOST_SP = X86_64_RSP, HOST_FP = X86_64_RBP, IS_X86 = true };
// From the stack pointer at a signal's trampoline: where the context is, and the pc that ends it.
enum { SIGNAL_CONTEXT = 0, SIGNAL_PC = offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]) };

// Those that a call preserves, as they are in the function that this is inlined into.
static inline __attribute__((always_inline)) void registers_take(Registers *registers) {
    registers->arch = ARCH_HOST;
    registers->known = REGISTER_BIT(X86_64_RBX) | REGISTER_BIT(HOST_FP) | REGISTER_BIT(HOST_SP) |
                       (REGISTER_BIT(HOST_PC + 1) - REGISTER_BIT(X86_64_R12));
    __asm__ volatile("mov %%rbx, 3*8(%0); mov %%rbp, 6*8(%0); mov %%rsp, 7*8(%0);"
                     "mov %%r12, 12*8(%0); mov %%r13, 13*8(%0); mov %%r14, 14*8(%0);"
                     "mov %%r15, 15*8(%0); lea 0(%%rip), %%rax; mov %%rax, 16*8(%0)"
                     :
                     : "D"(registers->value)
                     : "rax", "memory");
}

static inline void registers_of_context(const ucontext_t *context, Registers *registers) {
    static const uint8_t places[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                     REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                     REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    registers->arch = ARCH_HOST;
    registers->known = REGISTER_BIT(HOST_PC + 1) - 1;
    for (unsigned number = 0; number <= HOST_PC; number++)
        registers->value[number] = (uint64_t)context->uc_mcontext.gregs[places[number]];
}

#else

enum { HOST_PC = AARCH64_PC, HOST_SP = AARCH64_SP, HOST_FP = AARCH64_FP, IS_X86 = false };
enum {
    SIGNAL_CONTEXT = sizeof(siginfo_t),
    SIGNAL_PC = SIGNAL_CONTEXT + offsetof(ucontext_t, uc_mcontext.pc)
};

static inline __attribute__((always_inline)) void registers_take(Registers *registers) {
    registers->arch = ARCH_HOST;
    registers->known = REGISTER_BIT(HOST_PC + 1) - REGISTER_BIT(19);
    __asm__ volatile("stp x19, x20, [%0, 19*8]; stp x21, x22, [%0, 21*8];"
                     "stp x23, x24, [%0, 23*8]; stp x25, x26, [%0, 25*8];"
                     "stp x27, x28, [%0, 27*8]; stp x29, x30, [%0, 29*8];"
                     "mov x16, sp; adr x17, .; stp x16, x17, [%0, 31*8]"
                     :
                     : "r"(registers->value)
                     : "x16", "x17", "memory");
}

static inline void registers_of_context(const ucontext_t *context, Registers *registers) {
    registers->arch = ARCH_HOST;
    registers->known = REGISTER_BIT(HOST_PC + 1) - 1;
    for (unsigned number = 0; number < HOST_SP; number++)
        registers->value[number] = context->uc_mcontext.regs[number];
    registers->value[HOST_SP] = context->uc_mcontext.sp;
    registers->value[HOST_PC] = context->uc_mcontext.pc;
}

#endif
