// What the formats that list every sample have in common.
#pragma once

#include "profile/profile.h"

// The samples of each thread, in time order.
typedef struct {
    uint32_t *samples;
    uint32_t *start; // by thread, and one more: where its run in `samples` begins
} ThreadSamples;

void thread_samples_init(ThreadSamples *threads, const Profile *profile);
void thread_samples_deinit(ThreadSamples *threads);

// Every sample's index, by time.
ALLOCATES uint32_t *samples_in_time_order(const Profile *profile);

// A pid for each process row, for viewers that know a process by nothing else. Of rows that share
// one, as after exec, the last keeps it; the others get numbers that no real process has.
ALLOCATES int32_t *distinct_pids(const Profile *profile);

// For formats without weights: turns a sample into one tick for each interval that it weighs. If
// that would make millions of copies, each tick stands for several intervals.
typedef struct {
    uint64_t weight;  // of one tick
    uint64_t spacing; // between ticks in time
    uint64_t carry;
    uint64_t start_time;
    bool has_times;      // otherwise ticks just follow each other
    uint64_t *last_time; // by thread
} Ticker;

void ticker_init(Ticker *ticker, const Profile *profile);
void ticker_deinit(Ticker *ticker);
// How many ticks a sample makes, which may be none.
uint64_t ticker_count(Ticker *ticker, const Sample *sample);
// The time since the start of the tick that has `later` more after it. It never runs backwards in
// a thread.
uint64_t ticker_time(Ticker *ticker, const Sample *sample, uint64_t later);
