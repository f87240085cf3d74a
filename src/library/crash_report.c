// Reading names takes the heap, which may be corrupt or locked. So a copy of the process tries it,
// and may die or hang in our place. Failing that, a second copy does without the heap.
#include "library/crash_report.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "library/capture/own_registers.h"
#include "library/heapless_trace.h"
#include "library/own_trace.h"
#include "library/trace_text.h"

constexpr size_t CHILD_STACK = 8 * MIB;

enum { HEAP_SECONDS = 1, REPORT_SECONDS = 20, DEEPEST = 1 << 20, FRAMES_SHOWN = 200 };

typedef struct {
    int fd;
    const ucontext_t *context;
} Report;

static void give_up([[maybe_unused]] int number) {
    _exit(1);
}

static void prepare_child(Report *report) {
    // libc would print its own complaints about the heap.
    int own_fd = report->fd == STDERR_FILENO ? fcntl(report->fd, F_DUPFD, 3) : report->fd;
    if (own_fd >= 0) {
        report->fd = own_fd;
        close(STDERR_FILENO);
    }
    const struct sigaction action = {.sa_handler = give_up, .sa_flags = SA_ONSTACK};
    sigset_t taken;
    sigemptyset(&taken);
    int number;
    FOR_EACH_FATAL_SIGNAL(number) {
        sigaction(number, &action, nullptr);
        sigaddset(&taken, number);
    }
    sigaction(SIGALRM, &action, nullptr);
    sigaddset(&taken, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &taken, nullptr);
    alarm(REPORT_SECONDS);
}

static Error *print_trace(spoor_unwinder *unwinder, void *context) {
    const Report *report = context;
    spoor_trace *trace;
    OwnTrace job = {.depth_limit = DEEPEST, .trace = &trace};
    registers_of_context(report->context, &job.registers);
    TRY(own_trace_walk(unwinder, &job));
    Buffer text = {};
    trace_format(trace, FRAMES_SHOWN, &text);
    return fd_write_all(report->fd, buffer_bytes(&text));
}

static int report_in_full(void *report) {
    prepare_child(report);
    // A lock that is held shows at once. The size is past those that are served without it.
    alarm(HEAP_SECONDS);
    void *volatile probe = malloc(16 * KIB);
    free(probe);
    alarm(REPORT_SECONDS);
    spoor_unwinder *unwinder;
    _exit(spoor_unwinder_create(nullptr, &unwinder) || unwinder_run(unwinder, print_trace, report));
}

static int report_without_heap(void *context) {
    Report *report = context;
    prepare_child(report);
    heapless_trace_print(report->fd, report->context, true);
    _exit(0);
}

// Unlike fork, this runs no handlers, takes no locks and sends no SIGCHLD.
static bool run_in_child(int (*function)(void *report), Report *report) {
    char *stack = mmap(nullptr, CHILD_STACK, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        return false;
    pid_t child = clone(function, stack + CHILD_STACK, 0, report);
    munmap(stack, CHILD_STACK);
    int status;
    return child > 0 && syscall(SYS_wait4, child, &status, __WALL, nullptr) == child && status == 0;
}

static void print_heading(int fd, const siginfo_t *signal) {
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    Line line = {};
    line_add(&line, "%s (SIG%s)", sigdescr_np(signal->si_signo), sigabbrev_np(signal->si_signo));
    if (signal->si_code > 0 && signal->si_code != SI_KERNEL)
        line_add(&line, " at address 0x%" PRIxPTR, (uintptr_t)signal->si_addr);
    else if (signal->si_code <= 0 && signal->si_pid != getpid())
        line_add(&line, " sent by process %d", signal->si_pid);
    line_add(&line, " in thread %d (%s):", gettid(), name);
    line_write(&line, fd);
}

void crash_report(int fd, const siginfo_t *signal, const ucontext_t *context) {
    print_heading(fd, signal);
    Report report = {fd, context};
    if (!run_in_child(report_in_full, &report) && !run_in_child(report_without_heap, &report))
        heapless_trace_print(fd, context, false);
}
