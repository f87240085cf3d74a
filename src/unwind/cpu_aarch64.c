#include "base/cursor.h"
#include "unwind/cpu.h"

// mov x8, #SYS_rt_sigreturn; svc #0
#define SIGNAL_RETURN CODE("\x68\x11\x80\xd2\x01\x00\x00\xd4")
// The head of a PLT: stp x16, x30, [sp, #-16]!, and four more instructions.
#define PLT_PUSH CODE("\xf0\x7b\xbf\xa9")
#define BTI_C CODE("\x5f\x24\x03\xd5")

// Past the siginfo, the ucontext's head and the fault address.
enum { FRAME_REGISTERS = 128 + 176 + 8, INSTRUCTION_SIZE = 4 };

static bool recognize_plt_head(const UnwindTables *tables, uint64_t address, FullRule *rule) {
    for (unsigned back = 1; back <= 4; back++) {
        if (code_is_at(tables, address - back * INSTRUCTION_SIZE, PLT_PUSH)) {
            *rule = rule_expand(ARCH_AARCH64, (CompactRule){RULE_FROM_SP, 16});
            return true;
        }
    }
    return false;
}

// An entry has no CFI and leaves the stack alone: [bti c;] adrp x16; ldr x17, [x16]; add; br x17.
static bool recognize_plt_entry(const UnwindTables *tables, uint64_t address, FullRule *rule) {
    int first = code_is_at(tables, address, BTI_C) ? -1 : 0;
    for (int back = first; back <= 3 && address % INSTRUCTION_SIZE == 0; back++) {
        Cursor code = cursor_over(tables_bytes_at(tables, address - back * INSTRUCTION_SIZE));
        if ((cursor_u32(&code) & 0x9f00001f) == 0x90000010 &&
            (cursor_u32(&code) & 0xffc003ff) == 0xf9400211) {
            *rule = rule_expand(ARCH_AARCH64, entry_rule(ARCH_AARCH64));
            return true;
        }
    }
    return false;
}

// glibc's __startcontext: nop or bti; mov x0, x19; cbnz x0, setcontext; b exit
static bool recognize_context_root(const UnwindTables *tables, uint64_t address, FullRule *rule) {
    bool is_return = address % INSTRUCTION_SIZE;
    for (unsigned back = 0; back <= (is_return ? 0 : 3); back++) {
        Cursor code =
            cursor_over(tables_bytes_at(tables, address + is_return - back * INSTRUCTION_SIZE));
        if ((cursor_u32(&code) & 0xfffff01f) == 0xd503201f && cursor_u32(&code) == 0xaa1303e0 &&
            (cursor_u32(&code) & 0xff00001f) == 0xb5000000 && cursor_u32(&code) >> 26 == 5) {
            *rule = context_root_rule();
            return true;
        }
    }
    return false;
}

// The vdso's trampoline has no CFI, or in old kernels CFI that skips the interrupted function.
static bool recognize(const UnwindTables *tables, uint64_t address, FullRule *rule) {
    if (!code_is_at(tables, address + 1, SIGNAL_RETURN) &&
        !code_is_at(tables, address, SIGNAL_RETURN) &&
        !code_is_at(tables, address - INSTRUCTION_SIZE, SIGNAL_RETURN))
        return recognize_context_root(tables, address, rule) ||
               recognize_plt_head(tables, address, rule) ||
               recognize_plt_entry(tables, address, rule);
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
    .clone_marks = {MARK("\x01\x00\x00\xd4\x1f\x00\x00\xf1"),
                    MARK("\x01\x00\x00\xd4\x40\x00\x00\xb4")},
    .exit_marks = {MARK("\xa8\x0b\x80\xd2"), MARK("\xa8\x0b\x80\x52")},
    .exec_call = MARK("\xa8\x1b\x80\xd2\x01\x00\x00\xd4"), // mov x8, #221; svc #0
};
