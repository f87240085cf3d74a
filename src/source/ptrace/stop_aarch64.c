// The registers of a stopped aarch64 thread.
//
// This kernel forgets that a thread was in a system call before it reports a stop, and has by then
// stepped back any call that it means to restart. So the instructions around the pc have to tell.
#include "source/ptrace/stop.h"

#ifdef __aarch64__

#include <elf.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "process/procfs.h"

constexpr uint32_t SVC = 0xd4000001;
enum { SYSCALL_SIZE = 4, NUMBER_REGISTER = 8 };

static bool transfer(enum __ptrace_request request, pid_t tid, long set, void *data, size_t size) {
    struct iovec span = {data, size};
    return ptrace(request, tid, (void *)set, &span) == 0 && span.iov_len == size;
}

// The kernel keeps a copy of the argument, but hands it out only at the entry of a call or at a
// seccomp stop. It tells the latter by the stop's siginfo, which a tracer may set.
bool stopped_recover_argument(Stopped *stopped) {
    pid_t tid = stopped->tid;
    siginfo_t real;
    if (ptrace(PTRACE_GETSIGINFO, tid, nullptr, &real) != 0)
        return false;
    siginfo_t seccomp = {.si_signo = real.si_signo, .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8};
    struct __ptrace_syscall_info info = {};
    ptrace(PTRACE_SETSIGINFO, tid, nullptr, &seccomp);
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, (void *)sizeof info, &info);
    ptrace(PTRACE_SETSIGINFO, tid, nullptr, &real);
    stopped->call.arguments[0] = info.seccomp.args[0];
    return info.op == PTRACE_SYSCALL_INFO_SECCOMP;
}

bool stopped_read(pid_t tid, Stopped *stopped) {
    struct user_regs_struct r;
    if (!transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &r, sizeof r))
        return false;
    *stopped = (Stopped){tid, {ARCH_AARCH64}, {ARCH_AARCH64, -1}, (int64_t)r.regs[0]};
    for (unsigned number = 0; number <= AARCH64_LR; number++)
        registers_set(&stopped->registers, number, r.regs[number]);
    registers_set(&stopped->registers, AARCH64_SP, r.sp);
    registers_set(&stopped->registers, AARCH64_PC, r.pc);

    uint32_t code[2] = {};
    process_read_memory(tid, r.pc - SYSCALL_SIZE, code, sizeof code);
    if (code[0] != SVC && code[1] != SVC)
        return true;
    stopped->call.number = (int32_t)r.regs[NUMBER_REGISTER];
    memcpy(stopped->call.arguments, r.regs, sizeof stopped->call.arguments);
    stopped->restarts = code[1] == SVC;
    return true;
}

// Both at once, as we may be killed at any moment.
static void move(Stopped *stopped, int64_t distance, uint64_t x0) {
    struct user_regs_struct r;
    if (!transfer(PTRACE_GETREGSET, stopped->tid, NT_PRSTATUS, &r, sizeof r))
        return;
    r.pc += (uint64_t)distance;
    r.regs[0] = x0;
    transfer(PTRACE_SETREGSET, stopped->tid, NT_PRSTATUS, &r, sizeof r);
}

void stopped_set_result(Stopped *stopped, int64_t result) {
    move(stopped, 0, (uint64_t)result);
    stopped->result = result;
}

void stopped_rewind(Stopped *stopped) {
    move(stopped, -SYSCALL_SIZE, stopped->call.arguments[0]);
    stopped->restarts = true;
}

void stopped_undo_rewind(Stopped *stopped, int64_t result) {
    move(stopped, SYSCALL_SIZE, (uint64_t)result);
}

// It would take two requests, between which we must not be killed.
void stopped_postpone([[maybe_unused]] const Stopped *stopped) {
}

#endif
