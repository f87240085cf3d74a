#include "unwind/cpu.h"

// mov x8, #SYS_rt_sigreturn; svc #0
#define SIGNAL_RETURN CODE("\x68\x11\x80\xd2\x01\x00\x00\xd4")

// Past the siginfo, the ucontext's head and the fault address.
enum { FRAME_REGISTERS = 128 + 176 + 8, INSTRUCTION_SIZE = 4 };

// The vdso's trampoline has no CFI, or in old kernels CFI that skips the interrupted function.
static bool recognize(const UnwindTables *tables, uint64_t address, FullRule *rule) {
    if (!code_is_at(tables, address + 1, SIGNAL_RETURN) &&
        !code_is_at(tables, address, SIGNAL_RETURN) &&
        !code_is_at(tables, address - INSTRUCTION_SIZE, SIGNAL_RETURN))
        return false;
    uint8_t sigcontext[REGISTER_COUNT];
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        sigcontext[number] = (uint8_t)number;
    *rule = signal_frame_rule(ARCH_AARCH64, FRAME_REGISTERS, sigcontext, COUNT_OF(sigcontext));
    return true;
}

const Cpu cpu_aarch64 = {
    // Code lies below 2^48 unless a program asks the kernel for more.
    .code_mask = (UINT64_C(1) << 48) - 1,
    .link_register = AARCH64_LR,
    .recognize = recognize,
    .decode = decode_aarch64,
    .call_sizes = "\4",
    .clone_marks = {MARK("\x01\x00\x00\xd4"), MARK("\x01\x00\x00\xd4")},
    .exit_marks = {MARK("\xa8\x0b\x80\xd2"), MARK("\xa8\x0b\x80\x52")},
};
