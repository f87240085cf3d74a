// The handler of fatal signals, and the stacks that it runs on.
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "library/crash_report.h"
#include "library/public_error.h"

// Room for the program's own handlers too. Pages that are never touched cost nothing.
constexpr size_t GUARD_SIZE = 64 * KIB;
constexpr size_t STACK_SIZE = 256 * KIB;

static struct {
    _Atomic int fd;
    struct sigaction earlier[SIGSYS + 1];
    _Atomic pid_t reporting; // the process in which a thread is, which a fork's child is not
    pthread_mutex_t installing;
    pthread_once_t once;
    pthread_key_t stack_key;
    int key_failure;
} crash = {.installing = PTHREAD_MUTEX_INITIALIZER, .once = PTHREAD_ONCE_INIT};

static void on_fatal_signal(int number, siginfo_t *signal, void *context) {
    int saved = errno;
    const struct timespec pause = timespec_of(10 * MILLISECOND);
    while (atomic_exchange(&crash.reporting, getpid()) == getpid())
        syscall(SYS_nanosleep, &pause, nullptr);
    crash_report(crash.fd, signal, context);

    // The same signal arrives again as this returns, so an earlier handler or the core dump sees
    // the original cause and registers.
    const struct sigaction *earlier = &crash.earlier[number];
    sigaction(number, earlier, nullptr);
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, signal) != 0)
        (void)raise(number);
    // Another thread's report would be cut off by our death. Process 1 does not die of this signal.
    if (earlier->sa_handler != SIG_DFL || getpid() == 1)
        crash.reporting = 0;
    errno = saved;
}

static void release_stack(void *area) {
    stack_t current;
    bool is_in_use =
        sigaltstack(nullptr, &current) == 0 && current.ss_sp == (char *)area + GUARD_SIZE;
    if (!is_in_use || sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, nullptr) == 0)
        munmap(area, GUARD_SIZE + STACK_SIZE);
}

static void create_key(void) {
    crash.key_failure = pthread_key_create(&crash.stack_key, release_stack);
}

// An errno value, or 0.
static int give_thread_a_stack(void) {
    stack_t current;
    if (sigaltstack(nullptr, &current) == 0 && !(current.ss_flags & SS_DISABLE))
        return 0;
    pthread_once(&crash.once, create_key);
    if (crash.key_failure)
        return crash.key_failure;
    char *area = pthread_getspecific(crash.stack_key);
    if (!area) {
        area =
            mmap(nullptr, GUARD_SIZE + STACK_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (area == MAP_FAILED)
            return errno;
        if (pthread_setspecific(crash.stack_key, area) != 0) {
            munmap(area, GUARD_SIZE + STACK_SIZE);
            return ENOMEM;
        }
    }
    stack_t stack = {.ss_sp = area + GUARD_SIZE, .ss_size = STACK_SIZE};
    bool failed =
        mprotect(stack.ss_sp, STACK_SIZE, PROT_READ | PROT_WRITE) || sigaltstack(&stack, nullptr);
    return failed ? errno : 0;
}

spoor_error *spoor_crash_handler_prepare_thread(void) {
    int failure = give_thread_a_stack();
    return failure ? public_error(error_system(failure, "cannot make a signal stack")) : nullptr;
}

spoor_error *spoor_crash_handler_install(int fd) {
    if (fcntl(fd, F_GETFD) < 0)
        return public_error(error_system(errno, "cannot report crashes to descriptor %d", fd));
    spoor_error *error = spoor_crash_handler_prepare_thread();
    if (error)
        return error;
    crash.fd = fd;
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    pthread_mutex_lock(&crash.installing);
    int number;
    FOR_EACH_FATAL_SIGNAL(number) {
        struct sigaction current;
        if (sigaction(number, nullptr, &current) == 0 && current.sa_sigaction != on_fatal_signal) {
            crash.earlier[number] = current;
            sigaction(number, &action, nullptr);
        }
    }
    pthread_mutex_unlock(&crash.installing);
    return nullptr;
}
