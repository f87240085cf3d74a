// Prints the median pause, in seconds, that a loop 60 frames deep in 25 KB of stack sees once a
// millisecond.
//   sample_pause CPU          runs the loop on that CPU
//   sample_pause CPU bare     also takes a timer interrupt 999 times a second that records nothing
//   sample_pause CPU copy     prints instead what a bare copy of that much into a ring takes
#include <linux/perf_event.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "work.h"

// The first pauses include the profiler's start.
enum { PAUSES = 600, SKIPPED = 100, FREQUENCY = 999 };
#define SHORTEST_PAUSE 1e-6

static uint64_t ends[PAUSES], lengths[PAUSES];

static uint64_t ticks(void) {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    uint64_t count;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
#endif
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is the point
KEEP static void descend(int depth, uint64_t shortest) {
    volatile char padding[400];
    padding[0] = 0;
    if (depth)
        descend(depth - 1, shortest);
    uint64_t last = ticks();
    for (int count = 0; !depth && count < PAUSES;) {
        uint64_t now = ticks();
        if (now - last > shortest) {
            ends[count] = now;
            lengths[count++] = now - last;
        }
        last = now;
    }
    padding[1] = padding[0];
}

static int compare(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

// Keeps the pauses that began one period after another: those are samples.
static size_t keep_periodic(double period, double tolerance, uint64_t *kept) {
    size_t count = 0;
    for (int i = SKIPPED; i < PAUSES; i++) {
        for (int j = i - 1; j > i - 20; j--) {
            double off = (double)((ends[i] - lengths[i]) - (ends[j] - lengths[j])) - period;
            if (off > -tolerance && off < tolerance) {
                kept[count++] = lengths[i];
                break;
            }
        }
    }
    return count;
}

// As the kernel would copy, and as seldom, so that the ring is as cold.
static size_t time_copies(double period, uint64_t *times) {
    enum { STACK = 25000, RECORD = 38 << 10, RECORDS = 431 };
    static char stack[STACK], ring[RECORDS][RECORD];
    memset(stack, 1, sizeof stack);
    memset(ring, 1, sizeof ring);
    for (size_t count = 0; count < PAUSES; count++) {
        for (uint64_t from = ticks(); (double)(ticks() - from) < period;) {
        }
        char *to = ring[count % RECORDS];
        uint64_t began = ticks();
#ifdef __x86_64__
        const char *from = stack;
        size_t size = STACK;
        __asm__ volatile("rep movsb; mfence" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
#else
        __asm__ volatile("dsb sy" : : "r"(memcpy(to, stack, STACK)) : "memory");
#endif
        times[count] = ticks() - began;
    }
    return PAUSES;
}

int main(int argc, char **argv) {
    cpu_set_t cpus = {};
    CPU_SET(argc > 1 ? strtoul(argv[1], nullptr, 10) : 0, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    struct perf_event_attr timer = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof timer,
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_period = 1000000000 / FREQUENCY,
                                    .exclude_kernel = 1};
    const char *mode = argc > 2 ? argv[2] : "";
    if (strcmp(mode, "bare") == 0 && syscall(SYS_perf_event_open, &timer, 0, -1, -1, 0) < 0)
        return 1;
    double began = seconds_on(CLOCK_MONOTONIC);
    uint64_t first = ticks();
    SPIN(0.1);
    double rate = (double)(ticks() - first) / (seconds_on(CLOCK_MONOTONIC) - began);
    static uint64_t kept[PAUSES];
    size_t count;
    if (strcmp(mode, "copy") == 0) {
        count = time_copies(rate / FREQUENCY, kept);
    } else {
        descend(59, (uint64_t)(SHORTEST_PAUSE * rate));
        count = keep_periodic(rate / FREQUENCY, 5e-6 * rate, kept);
    }
    qsort(kept, count, sizeof *kept, compare);
    uint64_t median = kept[count / 2];
    printf("%.9f\n", (double)median / rate);
    return !count;
}
