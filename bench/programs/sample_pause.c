// Prints the median pause, in seconds, that a loop 60 frames deep in 25 KB of stack sees once a
// millisecond.
//   sample_pause CPU          runs the loop on that CPU
//   sample_pause CPU bare     also takes a timer interrupt 999 times a second that records nothing
#include <linux/perf_event.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "work.h"

// The first pauses include the profiler's start.
enum { PAUSES = 2500, SKIPPED = 500, FREQUENCY = 999 };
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

int main(int argc, char **argv) {
    cpu_set_t cpus = {0};
    CPU_SET(argc > 1 ? strtoul(argv[1], NULL, 10) : 0, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    struct perf_event_attr timer = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof timer,
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_period = 1000000000 / FREQUENCY,
                                    .exclude_kernel = 1};
    if (argc > 2 && syscall(SYS_perf_event_open, &timer, 0, -1, -1, 0) < 0)
        return 1;
    double began = seconds_on(CLOCK_MONOTONIC);
    uint64_t first = ticks();
    SPIN(0.1);
    double rate = (double)(ticks() - first) / (seconds_on(CLOCK_MONOTONIC) - began);
    descend(59, (uint64_t)(SHORTEST_PAUSE * rate));
    static uint64_t kept[PAUSES];
    size_t count = keep_periodic(rate / FREQUENCY, 5e-6 * rate, kept);
    qsort(kept, count, sizeof *kept, compare);
    uint64_t median = kept[count / 2];
    printf("%.9f\n", (double)median / rate);
    return !count;
}
