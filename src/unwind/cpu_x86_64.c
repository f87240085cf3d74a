#include "unwind/cpu.h"

// mov $SYS_rt_sigreturn, %rax; syscall
#define SIGNAL_RETURN CODE("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05")
// glibc's __start_context: mov %rbx, %rsp; mov (%rsp), %rdi
#define CONTEXT_RETURN "\x48\x89\xdc\x48\x8b\x3c\x24"
// musl's vfork, which has no CFI: pop %rdx; mov $SYS_vfork, %eax; syscall; push %rdx
#define VFORK CODE("\x5a\xb8\x3a\x00\x00\x00\x0f\x05\x52")
#define ENDBR64 "\xf3\x0f\x1e\xfa"

enum { SYSCALL_OFFSET = 7, UCONTEXT_REGISTERS = 40 };

static const uint8_t sigcontext[] = {X86_64_R8,  X86_64_R9,  X86_64_R10, X86_64_R11, X86_64_R12,
                                     X86_64_R13, X86_64_R14, X86_64_R15, X86_64_RDI, X86_64_RSI,
                                     X86_64_RBP, X86_64_RBX, X86_64_RDX, X86_64_RAX, X86_64_RCX,
                                     X86_64_RSP, X86_64_RIP};

// While the kernel works on the call, the pc is just past the trampoline.
static bool is_in_sigreturn(const UnwindTables *tables, uint64_t address, Bytes code) {
    Flow flow = decode_x86_64(code).flow;
    return (flow == FLOW_PADDING || flow == FLOW_STOP) &&
           code_is_at(tables, address - SIGNAL_RETURN.size, SIGNAL_RETURN);
}

static bool is_in_vfork(const UnwindTables *tables, uint64_t address) {
    return code_is_at(tables, address - 1, VFORK) || code_is_at(tables, address - 6, VFORK) ||
           code_is_at(tables, address - 8, VFORK);
}

static bool recognize(const UnwindTables *tables, uint64_t address, FullRule *rule) {
    Bytes code = tables_bytes_at(tables, address);
    if (!code.size)
        return false;
    Bytes next = bytes_slice(code, 1, code.size - 1);
    if (code_starts_with(next, SIGNAL_RETURN) || code_starts_with(code, SIGNAL_RETURN) ||
        code_is_at(tables, address - SYSCALL_OFFSET, SIGNAL_RETURN) ||
        is_in_sigreturn(tables, address, code))
        *rule =
            signal_frame_rule(ARCH_X86_64, UCONTEXT_REGISTERS, sigcontext, COUNT_OF(sigcontext));
    else if (code_starts_with(next, CODE(CONTEXT_RETURN)) ||
             code_starts_with(next, CODE(ENDBR64 CONTEXT_RETURN)))
        *rule = context_root_rule();
    else if (is_in_vfork(tables, address))
        *rule = (FullRule){{{VALUE_IN_REGISTER, X86_64_RSP},
                            .registers[X86_64_RIP] = {VALUE_IN_REGISTER, X86_64_RDX}},
                           .return_register = X86_64_RIP};
    else
        return false;
    return true;
}

const Cpu cpu_x86_64 = {
    .code_mask = UINT64_MAX,
    .link_register = NO_REGISTER,
    .recognize = recognize,
    .decode = decode_x86_64,
    .call_sizes = "\5\2\3\6\7\4",
    .clone_marks = {MARK("\x0f\x05\x85\xc0"), MARK("\x0f\x05\x48\x85\xc0")},
    .exit_marks = {MARK("\xb0\x3c"), MARK("\x3c\x00\x00\x00")},
    .exec_call = MARK("\xb8\x3b\x00\x00\x00\x0f\x05"), // mov $59, %eax; syscall
};
