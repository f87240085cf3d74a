// Times are nanoseconds throughout, and of CLOCK_MONOTONIC unless they say otherwise.
#pragma once

#include <time.h>

#include "base/common.h"

constexpr uint64_t MICROSECOND = 1'000;
constexpr uint64_t MILLISECOND = 1'000'000;
constexpr uint64_t SECOND = 1'000'000'000;

static inline uint64_t time_of(struct timespec time) {
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

// 0 if the clock cannot be read, as that of a thread that has ended.
static inline uint64_t clock_read(clockid_t clock) {
    struct timespec now = {};
    clock_gettime(clock, &now);
    return time_of(now);
}

static inline uint64_t clock_now(void) {
    return clock_read(CLOCK_MONOTONIC);
}

static inline struct timespec timespec_of(uint64_t time) {
    return (struct timespec){(time_t)(time / SECOND), (long)(time % SECOND)};
}
