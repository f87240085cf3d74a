// Does as it is told: "ACT AMOUNT" pairs from its arguments, or without any from its input, where
// it answers each with a line. It says "ready" first.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

enum { PAGE = 4096 };

#define WORKER(name)                                                                               \
    KEEP static void name(double seconds) {                                                        \
        SPIN(seconds);                                                                             \
    }
WORKER(first)
WORKER(second)
WORKER(in_thread)
WORKER(in_child)
WORKER(in_orphan)
WORKER(at_depth)

static double amount;
static const char *word;
static char *program;

// Pushes a thread's stack far below its thread pointer.
static __thread volatile char own_data[100 * 1000];

// NOLINTNEXTLINE(misc-no-recursion): the depth is the point
KEEP static void descend(int depth, double seconds) {
    volatile char padding[64];
    padding[0] = 0;
    if (depth)
        descend(depth - 1, seconds);
    else
        at_depth(seconds);
    padding[1] = padding[0];
}

KEEP static void *thread_main(void *is_deep) {
    in_thread(amount);
    if (is_deep)
        descend(3000, amount);
    own_data[0] = 0;
    return NULL;
}

static void run_thread(void *is_deep) {
    pthread_attr_t large;
    pthread_attr_init(&large);
    pthread_attr_setstacksize(&large, 2000L * 1000);
    pthread_t other;
    pthread_create(&other, &large, thread_main, is_deep);
    pthread_join(other, NULL);
}

static void thread(void) {
    run_thread(NULL);
}

static void deep_thread(void) {
    run_thread(&amount);
}

KEEP static void child(void) {
    if (!fork()) {
        in_child(amount);
        _exit(0);
    }
    wait(NULL);
}

// Its parent ends at once, so no chain of parents leads from it to us.
KEEP static void orphan(void) {
    int ends[2];
    if (pipe(ends) != 0)
        abort();
    if (!fork()) {
        if (!fork())
            in_orphan(amount);
        _exit(0);
    }
    close(ends[1]);
    wait(NULL);
    if (read(ends[0], &(char){0}, 1) != 0)
        abort();
    close(ends[0]);
}

// Each is a program of its own that works for 0.5 to 5 ms. Prints the sum of that.
KEEP static void children(void) {
    double sum = 0;
    for (int turn = 0; turn < amount; turn++) {
        char seconds[16];
        sum += 0.0005 * (1 + turn % 10);
        (void)snprintf(seconds, sizeof seconds, "%f", 0.0005 * (1 + turn % 10));
        if (!fork())
            _exit(execv(program, (char *[]){program, "second", seconds, NULL}));
        wait(NULL);
    }
    printf("%f\n", sum);
}

// Forks as fast as it can, against whatever limit there is. Prints how often that was reached.
KEEP static void storm(void) {
    int refusals = 0;
    for (int started = 0; started < amount;) {
        pid_t pid = fork();
        if (!pid) {
            usleep(20 * 1000);
            in_child(0.0001);
            _exit(0);
        }
        started += pid > 0;
        refusals += pid < 0 && wait(NULL);
    }
    while (wait(NULL) > 0) {
    }
    printf("%d\n", refusals);
}

KEEP static void library(void) {
    void (*enter)(void) = (void (*)(void))dlsym(dlopen(word, RTLD_NOW), "enter");
    for (int turn = 0; turn < 10; turn++)
        enter();
}

KEEP static void mappings(void) {
    for (int turn = 0; turn < amount; turn++)
        munmap(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE);
}

KEEP static void faults(void) {
    volatile char *page = mmap(NULL, PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int turn = 0; turn < amount; turn++) {
        *page = 1;
        madvise((void *)page, PAGE, MADV_DONTNEED);
    }
}

KEEP static void calls(void) {
    for (int turn = 0; turn < amount; turn++)
        syscall(SYS_getppid);
}

KEEP static void zeros(void) {
    static char room[1 << 20];
    int zero = open("/dev/zero", O_RDONLY);
    double until = seconds_on(CLOCK_THREAD_CPUTIME_ID) + amount;
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < until && read(zero, room, sizeof room) > 0) {
    }
    close(zero);
}

// Many short sleeps, and one as long as all of them. Prints the time that both took.
KEEP static void nap(void) {
    usleep(200);
    NO_TAIL_CALL();
}

KEEP static void slumber(double seconds) {
    usleep((unsigned)(seconds * 1e6));
    NO_TAIL_CALL();
}

KEEP static void naps(void) {
    double start = seconds_on(CLOCK_MONOTONIC);
    for (int turn = 0; turn < amount; turn++)
        nap();
    double middle = seconds_on(CLOCK_MONOTONIC);
    slumber(middle - start);
    printf("%f %f\n", middle - start, seconds_on(CLOCK_MONOTONIC) - middle);
}

KEEP static void perform(const char *act, const char *argument) {
    static const struct {
        const char *name;
        void (*function)(void);
    } acts[] = {{"thread", thread},     {"deep_thread", deep_thread},
                {"child", child},       {"orphan", orphan},
                {"children", children}, {"storm", storm},
                {"library", library},   {"mappings", mappings},
                {"faults", faults},     {"calls", calls},
                {"zeros", zeros},       {"naps", naps}};
    word = argument;
    amount = strtod(argument, NULL);
    if (!strcmp(act, "first"))
        first(amount);
    if (!strcmp(act, "second"))
        second(amount);
    for (size_t i = 0; i < sizeof acts / sizeof *acts; i++) {
        if (!strcmp(act, acts[i].name))
            acts[i].function();
    }
}

int main(int argc, char **argv) {
    program = argv[0];
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 1; i + 1 < argc; i += 2)
        perform(argv[i], argv[i + 1]);
    if (argc > 1)
        return 0;
    puts("ready");
    for (char act[32], argument[256]; scanf("%31s %255s", act, argument) == 2; puts("done"))
        perform(act, argument);
    return 0;
}
