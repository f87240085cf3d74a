// The registers of a stopped x86-64 or i386 thread.
#include "source/ptrace/stop.h"

#ifdef __x86_64__

#include <sys/user.h>

#include "process/procfs.h"

enum { CODE_SEGMENT_32 = 0x23, SYSCALL_SIZE = 2 };
// The kernel's own results for a call that it will restart.
enum { FIRST_RESTART = -516, LAST_RESTART = -512 };

static void set_all(Registers *registers, Arch arch, const uint64_t *values) {
    *registers = (Registers){.arch = arch};
    for (unsigned number = 0; number <= arch_info(arch)->pc; number++)
        registers_set(registers, number,
                      arch == ARCH_I386 ? (uint32_t)values[number] : values[number]);
}

// At the start of a signal handler the call's number is still there, beside the handler's
// arguments, which could pass for a result.
static bool follows_int80(pid_t tid, uint64_t pc) {
    uint8_t code[SYSCALL_SIZE];
    return process_read_memory(tid, pc - sizeof code, code, sizeof code) && code[0] == 0xcd &&
           code[1] == 0x80;
}

bool stopped_read(pid_t tid, Stopped *stopped) {
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGS, tid, nullptr, &r) != 0)
        return false;
    stopped->tid = tid;
    int32_t number = (int32_t)r.orig_rax;
    if (r.cs == CODE_SEGMENT_32) {
        if (number >= 0 && !follows_int80(tid, r.rip))
            number = -1;
        set_all(&stopped->registers, ARCH_I386,
                (uint64_t[]){r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi, r.rip});
        stopped->call = (Syscall){ARCH_I386, number, {r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp}};
        stopped->result = (int32_t)r.rax;
    } else {
        set_all(&stopped->registers, ARCH_X86_64,
                (uint64_t[]){r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9,
                             r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip});
        stopped->call = (Syscall){ARCH_X86_64, number, {r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9}};
        stopped->result = (int64_t)r.rax;
    }
    stopped->restarts =
        number >= 0 && stopped->result >= FIRST_RESTART && stopped->result <= LAST_RESTART;
    return true;
}

bool stopped_recover_argument([[maybe_unused]] Stopped *stopped) {
    return true;
}

// Both at once, as we may be killed at any moment.
static void move(Stopped *stopped, int64_t distance, int64_t rax) {
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGS, stopped->tid, nullptr, &r) != 0)
        return;
    r.rip += (uint64_t)distance;
    r.rax = (uint64_t)rax;
    ptrace(PTRACE_SETREGS, stopped->tid, nullptr, &r);
}

void stopped_set_result(Stopped *stopped, int64_t result) {
    move(stopped, 0, result);
    stopped->result = result;
}

void stopped_rewind(Stopped *stopped) {
    move(stopped, -SYSCALL_SIZE, stopped->call.number);
    stopped->restarts = true;
}

void stopped_undo_rewind(Stopped *stopped, int64_t result) {
    move(stopped, SYSCALL_SIZE, result);
}

// A seccomp filter would judge the call that is left out, and might kill the thread for it.
void stopped_postpone(const Stopped *stopped) {
    struct user_regs_struct r;
    if (procfs_status_number(stopped->tid, "Seccomp") > 0 ||
        ptrace(PTRACE_GETREGS, stopped->tid, nullptr, &r) != 0)
        return;
    r.rip -= SYSCALL_SIZE;
    r.rax = r.orig_rax;
    r.orig_rax = UINT64_MAX;
    ptrace(PTRACE_SETREGS, stopped->tid, nullptr, &r);
}

#endif
