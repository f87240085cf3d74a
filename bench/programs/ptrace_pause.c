// Prints the median pause, in seconds, that a loop 60 frames deep in 25 KB of stack sees.
//   ptrace_pause CPU          runs the loop on that CPU
//   ptrace_pause CPU bare     also stops and resumes it 999 times a second, reading nothing
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

enum { PAUSES = 2000 };
#define SHORTEST_PAUSE 3e-6

static double pauses[PAUSES];

// NOLINTNEXTLINE(misc-no-recursion): the depth is the point
KEEP static void descend(int depth) {
    volatile char padding[400];
    padding[0] = 0;
    if (depth)
        descend(depth - 1);
    double last = seconds_on(CLOCK_MONOTONIC);
    for (int count = 0; !depth && count < PAUSES;) {
        double now = seconds_on(CLOCK_MONOTONIC);
        if (now - last > SHORTEST_PAUSE)
            pauses[count++] = now - last;
        last = now;
    }
    padding[1] = padding[0];
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int stop_and_resume(pid_t child) {
    if (ptrace(PTRACE_SEIZE, child, nullptr, nullptr) != 0)
        return 1;
    for (int status;; usleep(950)) {
        ptrace(PTRACE_INTERRUPT, child, nullptr, nullptr);
        if (waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status))
            return 0;
        ptrace(PTRACE_CONT, child, nullptr, nullptr);
    }
}

int main(int argc, char **argv) {
    pid_t child = argc > 2 ? fork() : 0;
    if (child)
        return stop_and_resume(child);
    cpu_set_t cpus = {};
    CPU_SET(argc > 1 ? strtoul(argv[1], nullptr, 10) : 0, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    descend(59);
    qsort(pauses, PAUSES, sizeof *pauses, compare);
    printf("%.9f\n", pauses[PAUSES / 2]);
    return 0;
}
