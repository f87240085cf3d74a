// Usage: crashes HOW. Installs the crash handler, and dies in a function named `doomed`.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "oracle.h"

static const char *how;
static pthread_barrier_t together;
static void *volatile nothing;

static bool is(const char *name) {
    return strcmp(how, name) == 0;
}

static KEEP void recurse(long depth) {
    if (depth)
        recurse(depth + 1);
    NO_TAIL_CALL();
}

static ssize_t crash_on_write(void *cookie, const char *data, size_t size) {
    return (void)cookie, (void)data, (ssize_t)size + *(volatile char *)nothing;
}

static KEEP void doomed(void) {
    if (is("abort")) {
        abort();
    } else if (is("overflow") || is("thread_overflow")) {
        recurse(1);
    } else if (is("null_call")) {
        ((void (*)(void))nothing)();
    } else if (is("locked_heap")) {
        // malloc_stats prints while it holds the heap's lock.
        stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = crash_on_write});
        (void)setvbuf(stderr, NULL, _IONBF, 0);
        malloc_stats();
    } else if (is("corrupt_heap")) {
        char *volatile block = malloc(5000);
        memset(block, 0x41, (char *)sbrk(0) - block);
        __asm__ volatile("" : : : "memory");
        nothing = malloc(50000);
    } else {
        *(volatile int *)nothing = 1; // the faulting line
    }
    NO_TAIL_CALL();
}

static void *idle(void *argument) {
    return argument;
}

static void *crash_in_thread(void *argument) {
    if (is("thread_overflow"))
        EXPECT(!spoor_crash_handler_prepare_thread());
    if (is("many_threads"))
        pthread_barrier_wait(&together);
    doomed();
    return argument;
}

static void earlier_handler(int number, siginfo_t *signal, void *context) {
    void *frame;
    EXPECT(spoor_backtrace_context(context, &frame, 1) == 1);
    EXPECT(number == SIGSEGV && signal->si_code == SEGV_MAPERR && !signal->si_addr);
    EXPECT((size_t)((char *)frame - (char *)doomed) < 1024);
    _exit(42);
}

static void forbid_new_processes(void) {
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 1),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 1),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    EXPECT(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    EXPECT(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}));
}

int main(int argc, char **argv) {
    how = argv[argc - 1];
    if (is("earlier_handler"))
        sigaction(SIGSEGV,
                  &(struct sigaction){.sa_sigaction = earlier_handler, .sa_flags = SA_SIGINFO},
                  NULL);
    spoor_error *refusal = spoor_crash_handler_install(-1);
    EXPECT(refusal && strstr(spoor_error_message(refusal), "descriptor -1"));
    EXPECT(!spoor_crash_handler_install(STDOUT_FILENO));
    EXPECT(!spoor_crash_handler_install(STDERR_FILENO));

    pthread_t thread = pthread_self();
    pthread_barrier_init(&together, NULL, 4);
    if (is("no_fork"))
        forbid_new_processes();
    if (is("locked_heap")) // one thread alone takes no locks
        pthread_create(&thread, NULL, idle, NULL);
    for (int count = is("many_threads") ? 4 : is("thread_overflow"); count; count--)
        pthread_create(&thread, NULL, crash_in_thread, NULL);
    if (is("many_threads") || is("thread_overflow"))
        pthread_join(thread, NULL);
    doomed();
    return 0;
}
