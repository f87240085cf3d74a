#include "source/ptrace/stop.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/procfs.h"

static Error *explain_refusal(pid_t tid) {
    ProcStat stat;
    SCOPED(error_free_scoped) Error *gone = procfs_read_stat(tid, tid, &stat);
    if (gone || stat.state == 'Z' || stat.state == 'X')
        return error_system(ESRCH, "cannot trace process %d", tid);
    if (stat.is_kernel_thread)
        return error_new("%d is a kernel thread, which ptrace cannot sample", tid);
    int64_t tracer = procfs_status_number(tid, "TracerPid");
    if (tracer > 0)
        return error_new("process %d is already traced by process %d; detach that one first", tid,
                         (int)MAX(procfs_status_number((pid_t)tracer, "Tgid"), 1));

    Error *error = error_system(EPERM, "cannot trace process %d", tid);
    int64_t scope = file_read_number("/proc/sys/kernel/yama/ptrace_scope", 0);
    if (scope >= 3)
        return error_cure(error, "kernel.yama.ptrace_scope is 3, which forbids it until a reboot");
    if (geteuid() != 0 && procfs_status_number(tid, "Uid") != geteuid())
        return error_cure(error, "it is another user's, so run spoor as that user or with sudo");
    if (geteuid() != 0 && scope > 0)
        return error_cure(error, "kernel.yama.ptrace_scope is %d, so use sudo%s", (int)scope,
                          scope == 1 ? ", or let spoor start the program" : "");
    return error_cure(error, "that takes CAP_SYS_PTRACE (sudo, or --cap-add SYS_PTRACE for a "
                             "container) and no seccomp filter against ptrace");
}

Error *stop_seize(pid_t tid, long options) {
    if (stop_request(PTRACE_SEIZE, tid, options | PTRACE_O_TRACESYSGOOD))
        return nullptr;
    return errno == EPERM ? explain_refusal(tid)
                          : error_system(errno, "cannot trace process %d", tid);
}

static bool wait_for(pid_t tid, int flags, siginfo_t *info) {
    *info = (siginfo_t){0};
    return waitid(tid ? P_PID : P_ALL, (id_t)tid, info, flags | WNOHANG | __WALL | __WNOTHREAD) ==
           0;
}

bool stop_peek(pid_t tid, Stop *stop) {
    siginfo_t info;
    if (!wait_for(tid, WEXITED | WNOWAIT, &info) || !info.si_pid)
        return false;
    bool dead = info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED;
    *stop = (Stop){info.si_pid, dead, info.si_status >> 8, info.si_status & 0xff};
    return true;
}

bool stop_is_ours(pid_t tid) {
    siginfo_t info;
    return wait_for(tid, WEXITED | WNOWAIT, &info);
}

long stop_message(pid_t tid) {
    long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, nullptr, &message);
    return message;
}

bool stop_is_call_entry(const Stop *stop) {
    enum { CALL_ENTRY = 1 }; // PTRACE_EVENTMSG_SYSCALL_ENTRY
    return stop->signal == STOP_SYSCALL && stop_message(stop->tid) == CALL_ENTRY;
}

void stop_dismiss(const Stop *stop) {
    siginfo_t info;
    wait_for(stop->tid, stop->dead ? WEXITED : WSTOPPED, &info);
}

void stop_await_release(pid_t tracer) {
    while (tgkill(getpid(), tracer, 0) == 0) {
        // Under a debugger, it lingers as a zombie.
        ProcStat stat;
        SCOPED(error_free_scoped) Error *gone = procfs_read_stat(getpid(), tracer, &stat);
        if (gone || stat.state == 'Z')
            break;
        usleep(50);
    }
}

static size_t read_own_file(pid_t tid, const char *name, void *out, size_t size) {
    SCOPED_FD int fd = procfs_open_of_thread(tid, name);
    ssize_t got = fd < 0 ? 0 : read(fd, out, size);
    return (size_t)MAX(got, 0);
}

static Arch arch_of_sleeper(pid_t tid, uint64_t sp, uint64_t pc) {
    // The auxiliary vector starts with a small number, one word wide, and a value that is not 0.
    uint64_t first = 0;
    if ((sp | pc) <= UINT32_MAX)
        read_own_file(tid, "auxv", &first, sizeof first);
    if (first <= UINT32_MAX)
        return ARCH_HOST;
#ifdef __x86_64__
    return ARCH_I386;
#else
    return ARCH_UNKNOWN;
#endif
}

// "NUMBER ARGUMENT... SP PC", or "-1 SP PC", or "running".
bool sleeping_read(pid_t tid, Syscall *call, Registers *registers) {
    char text[256] = "";
    read_own_file(tid, "syscall", text, sizeof text - 1);
    char *at;
    *call = (Syscall){.number = strtoll(text, &at, 10)};
    for (size_t i = 0; call->number >= 0 && i < SYSCALL_ARGUMENTS; i++)
        call->arguments[i] = strtoull(at, &at, 16);
    uint64_t sp = strtoull(at, &at, 16);
    uint64_t pc = strtoull(at, &at, 16);
    call->arch = arch_of_sleeper(tid, sp, pc);
    if (!pc || call->arch == ARCH_UNKNOWN)
        return false;

    *registers = (Registers){.arch = call->arch};
    registers_set(registers, arch_info(call->arch)->sp, sp);
    registers_set(registers, arch_info(call->arch)->pc, pc);
    // vfork keeps its return address there.
    if (call->arch == ARCH_X86_64 && call->number >= 0)
        registers_set(registers, X86_64_RDI, call->arguments[0]);
    return true;
}
