#include "unwind/cpu.h"

// mov $SYS_rt_sigreturn, %eax; int $0x80
#define RT_SIGNAL_CALL CODE("\xb8\xad\x00\x00\x00\xcd\x80")
// pop %eax; mov $SYS_sigreturn, %eax; int $0x80
#define POP "\x58"
#define SIGNAL_CALL "\xb8\x77\x00\x00\x00\xcd\x80"
// The end of glibc's makecontext: lea (%esp,%ebx,4), %esp
#define CONTEXT_RETURN CODE("\x8d\x24\x9c")

// From sp to the general registers, which follow four segment registers. The old frame has the
// signal's number before them; the new one has three arguments, a siginfo and a ucontext's head.
enum { FRAME_REGISTERS = 4 + 16, RT_FRAME_REGISTERS = 12 + 128 + 20 + 16 };

static const uint8_t sigcontext[] = {I386_EDI,    I386_ESI,    I386_EBP, I386_ESP,
                                     I386_EBX,    I386_EDX,    I386_ECX, I386_EAX,
                                     NO_REGISTER, NO_REGISTER, I386_EIP};

// Whether `address` is in the two instructions of a trampoline's system call.
static bool is_in_call(const UnwindTables *tables, uint64_t address, Bytes call) {
    enum { MOVE_SIZE = 5 };
    return code_is_at(tables, address, call) || code_is_at(tables, address - MOVE_SIZE, call);
}

static bool recognize(const UnwindTables *tables, uint64_t address, FullRule *rule) {
    int32_t registers;
    if (code_is_at(tables, address + 1, CONTEXT_RETURN)) {
        *rule = context_root_rule();
        return true;
    }
    if (code_is_at(tables, address + 1, RT_SIGNAL_CALL) ||
        is_in_call(tables, address, RT_SIGNAL_CALL))
        registers = RT_FRAME_REGISTERS;
    else if (code_is_at(tables, address + 1, CODE(POP SIGNAL_CALL)) ||
             code_is_at(tables, address, CODE(POP SIGNAL_CALL)))
        registers = FRAME_REGISTERS;
    else if (is_in_call(tables, address, CODE(SIGNAL_CALL)))
        registers = FRAME_REGISTERS - 4;
    else
        return false;
    *rule = signal_frame_rule(ARCH_I386, registers, sigcontext, COUNT_OF(sigcontext));
    return true;
}

const Cpu cpu_i386 = {
    .code_mask = UINT32_MAX,
    .link_register = NO_REGISTER,
    .recognize = recognize,
    .decode = decode_i386,
    .call_sizes = "\5\2\3\6\7\4",
    .clone_marks = {MARK("\xcd\x80\x85\xc0"), MARK("\xcd\x80\x5f\x5e\x5b\x85")},
    .exit_marks = {MARK("\x40\xcd\x80"), MARK("\xb8\x01\x00\x00\x00")},
};
