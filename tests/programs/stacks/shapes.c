// Stacks of awkward shapes, in portable C. The argument names one; each ends in `spin`.
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

#define SECONDS 0.1

static volatile int sink;

KEEP static void spin(void *memory) {
    SPIN(SECONDS);
    sink += memory != NULL;
}

KEEP static void descend(int levels, size_t frame_size) {
    char *locals = memset(alloca(frame_size), 1, frame_size);
    if (levels > 1)
        descend(levels - 1, frame_size);
    else
        spin(locals);
    __asm__ volatile("" : : "r"(locals) : "memory");
}

#define DEFINE_HUGE(name, size)                                                                    \
    KEEP static void name(void) {                                                                  \
        char locals[size];                                                                         \
        spin(memset(locals, 1, sizeof locals));                                                    \
        NO_TAIL_CALL();                                                                            \
    }
DEFINE_HUGE(huge_40k, 40000)
DEFINE_HUGE(huge_70k, 70000)
DEFINE_HUGE(huge_1m, 1000000)

KEEP static void realigned(size_t size) {
    _Alignas(64) char aligned[64];
    sink += memset(alloca(size), 1, size) != NULL;
    __asm__ volatile("" : : "r"(alloca(size)) : "memory");
    spin(aligned);
    NO_TAIL_CALL();
}

KEEP _Noreturn static void spin_and_exit(void) {
    spin(NULL);
    _exit(0);
}

KEEP static void ends_in_call(void) {
    sink++;
    spin_and_exit();
}

KEEP static void read_clock(void) {
    for (double until = seconds_on(CLOCK_THREAD_CPUTIME_ID) + SECONDS;
         seconds_on(CLOCK_THREAD_CPUTIME_ID) < until;)
        for (int turn = 0; turn < 10000; turn++)
            sink = seconds_on(CLOCK_MONOTONIC) > 0;
}

KEEP static void vfork_often(size_t size) {
    __asm__ volatile("" : : "r"(alloca(size)) : "memory");
    for (double until = seconds_on(CLOCK_THREAD_CPUTIME_ID) + SECONDS;
         seconds_on(CLOCK_THREAD_CPUTIME_ID) < until;) {
        if (vfork() == 0) // NOLINT(clang-analyzer-security.insecureAPI.vfork): it is the subject
            _exit(0);
        wait(NULL);
    }
}

KEEP static void inner_handler(int number) {
    spin(&number);
    NO_TAIL_CALL();
}

KEEP static void outer_handler(int number) {
    sink += raise(SIGUSR1) + number;
}

KEEP static void send_signal(int number, int flags) {
    size_t size = 1 << 16;
    sigaltstack(&(stack_t){.ss_size = size, .ss_sp = memset(malloc(size), 0, size)}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = inner_handler, .sa_flags = flags}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = outer_handler}, NULL);
    sink += raise(number);
}

KEEP static void fault_handler(int number) {
    spin(&number);
    _exit(0);
}

KEEP static int faults_at_once(const volatile int *nowhere) {
    return *nowhere; // NOLINT(clang-analyzer-core.NullDereference): it is the subject
}

KEEP static void *thread_main(void *argument) {
    spin(argument);
    return argument;
}

KEEP static int tiny(int value) {
    return value + sink;
}

KEEP static int calls_tiny(int value) {
    return tiny(value) + 1;
}

KEEP static void call_in_loop(int turns) {
    for (double until = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 2 * SECONDS;
         seconds_on(CLOCK_THREAD_CPUTIME_ID) < until;)
        for (int turn = 0; turn < turns; turn++)
            sink = calls_tiny(turn) & 1;
}

KEEP static void tail_calls(void) {
    spin(NULL);
}

int main(int count, char **arguments) {
    const char *shape = arguments[count - 1];
    pthread_t thread;
    if (strcmp(shape, "deep") == 0)
        descend(200, 1000);
    if (strcmp(shape, "many") == 0)
        descend(3000, 1);
    if (strcmp(shape, "huge_40k") == 0)
        huge_40k();
    if (strcmp(shape, "huge_70k") == 0)
        huge_70k();
    if (strcmp(shape, "huge_1m") == 0)
        huge_1m();
    if (strcmp(shape, "realigned") == 0)
        realigned(100);
    if (strcmp(shape, "ends_in_call") == 0)
        ends_in_call();
    if (strcmp(shape, "clock") == 0)
        read_clock();
    if (strcmp(shape, "vfork") == 0)
        vfork_often(100);
    if (strcmp(shape, "signal") == 0)
        send_signal(SIGUSR1, 0);
    if (strcmp(shape, "nested_signal") == 0)
        send_signal(SIGUSR2, 0);
    if (strcmp(shape, "signal_stack") == 0)
        send_signal(SIGUSR1, SA_ONSTACK);
    if (strcmp(shape, "fault") == 0 && signal(SIGSEGV, fault_handler) != SIG_ERR)
        sink = faults_at_once(NULL);
    if (strcmp(shape, "thread") == 0 && pthread_create(&thread, NULL, thread_main, NULL) == 0)
        pthread_join(thread, NULL);
    if (strcmp(shape, "tiny") == 0)
        call_in_loop(100000);
    if (strcmp(shape, "tiny_but_slow") == 0)
        call_in_loop(100);
    if (strcmp(shape, "tail_call") == 0)
        tail_calls();
    return 0;
}
