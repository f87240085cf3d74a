// Threads that work and sleep in patterns which mislead a sampler. Prints the CPU time, in seconds,
// that each function really used.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

#define WORKER(name)                                                                               \
    KEEP static double name(double seconds) {                                                      \
        double start = seconds_on(CLOCK_THREAD_CPUTIME_ID);                                        \
        SPIN(seconds);                                                                             \
        return seconds_on(CLOCK_THREAD_CPUTIME_ID) - start;                                        \
    }
WORKER(brief)
WORKER(lengthy)
WORKER(left)
WORKER(right)

KEEP static void doze(unsigned microseconds) {
    usleep(microseconds);
    NO_TAIL_CALL();
}

KEEP static void *light_sleeper(void *unused) {
    for (;;)
        doze(5000);
    return unused;
}

KEEP static void *heavy_sleeper(void *unused) {
    struct epoll_event event;
    epoll_wait(epoll_create1(0), &event, 1, -1);
    abort();
    return unused;
}

// So deep a stack earns the thread a long rest from sampling, in which it goes to sleep.
KEEP static void sink_and_sleep(int depth) {
    char room[400];
    __asm__ volatile("" : : "r"(room) : "memory");
    if (depth)
        sink_and_sleep(depth - 1);
    else if (brief(0.01) > 0)
        heavy_sleeper(NULL);
    NO_TAIL_CALL();
}

KEEP static void *deep_sleeper(void *unused) {
    sink_and_sleep(2000);
    return unused;
}

KEEP static void *run_left(void *unused) {
    printf("left %f\n", left(0.5));
    return unused;
}

static pthread_barrier_t gate;

KEEP static void *wait_at_gate(void *unused) {
    pthread_barrier_wait(&gate);
    return unused;
}

KEEP static void *rise_late(void *unused) {
    doze(500000);
    run_left(unused);
    return wait_at_gate(unused);
}

// They all end at once, so that most of their stops share a SIGCHLD.
static void wake_among_sleepers(void) {
    static pthread_t threads[1000];
    const unsigned count = sizeof threads / sizeof *threads;
    pthread_barrier_init(&gate, NULL, count);
    for (unsigned index = 0; index < count; index++)
        pthread_create(&threads[index], NULL, index ? wait_at_gate : rise_late, NULL);
    for (unsigned index = 0; index < count; index++)
        pthread_join(threads[index], NULL);
}

static void start(void *(*function)(void *), int count) {
    for (pthread_t thread; count-- > 0;)
        pthread_create(&thread, NULL, function, NULL);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    double briefly = 0;
    double at_length = 0;
    if (!strcmp(mode, "bursts")) {
        for (int turn = 0; turn < 300; turn++) {
            briefly += brief(0.0005);
            doze(2000);
            at_length += lengthy(0.002);
            doze(2000);
        }
    } else if (!strcmp(mode, "crowd")) {
        start(light_sleeper, 10);
        pthread_t other;
        pthread_create(&other, NULL, run_left, NULL);
        printf("right %f\n", right(0.5));
        pthread_join(other, NULL);
    } else if (!strcmp(mode, "riser")) {
        wake_among_sleepers();
    } else if (!strcmp(mode, "newcomer")) {
        pthread_barrier_init(&gate, NULL, UINT16_MAX);
        start(wait_at_gate, 3000);
        at_length = lengthy(1);
    } else if (!strcmp(mode, "children")) {
        for (int turn = 0; turn < 400; turn++) {
            if (!fork())
                _exit(brief(0.0005) < 0);
            wait(NULL);
            briefly += 0.0005;
        }
    } else if (!strcmp(mode, "sinkers")) {
        for (int turn = 0; turn < 8; turn++) {
            start(deep_sleeper, 1);
            doze(40000);
        }
    } else if (!strcmp(mode, "halves")) {
        start(heavy_sleeper, 1);
        for (int turn = 0; turn < 10; turn++) {
            double begin = seconds_on(CLOCK_MONOTONIC);
            at_length += lengthy(0.04);
            doze((unsigned)((seconds_on(CLOCK_MONOTONIC) - begin) * 1e6));
        }
    }
    printf("brief %f\nlengthy %f\n", briefly, at_length);
    return 0;
}
