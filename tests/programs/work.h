// What test programs share: functions that keep their frames, and work measured in CPU time.
#pragma once

#include <time.h>

#ifdef __clang__
#define KEEP __attribute__((noinline, used))
#else
#define KEEP __attribute__((noipa, used))
#endif

static inline __attribute__((always_inline)) double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// Spins in the calling function until this thread has used that much more CPU time.
#define SPIN(seconds)                                                                              \
    for (double until = seconds_on(CLOCK_THREAD_CPUTIME_ID) + (seconds);                           \
         seconds_on(CLOCK_THREAD_CPUTIME_ID) < until;)                                             \
        for (int turn = 0; turn < 100000; turn++)                                                  \
    __asm__ volatile("")

// After a function's last call, keeps that from becoming a jump.
#define NO_TAIL_CALL() __asm__ volatile("")
