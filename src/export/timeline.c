#include "export/timeline.h"

#include "base/clock.h"

enum { PID_LIMIT = 1 << 22, SPARE_TICKS = 2000000 };

void thread_samples_init(ThreadSamples *threads, const Profile *profile) {
    threads->samples = NEW_ARRAY(uint32_t, profile->samples.count);
    uint32_t *start = threads->start = NEW_ARRAY(uint32_t, profile->threads.count + 1);
    VECTOR_FOR_EACH(sample, &profile->samples)
        start[sample->thread]++;
    for (size_t thread = 1; thread <= profile->threads.count; thread++)
        start[thread] += start[thread - 1];
    for (size_t index = profile->samples.count; index-- > 0;)
        threads->samples[--start[profile->samples.items[index].thread]] = index;
}

void thread_samples_deinit(ThreadSamples *threads) {
    free(TAKE(threads->samples));
    free(TAKE(threads->start));
}

static int compare_times(const void *left, const void *right, void *context) {
    const Sample *a = (const Sample *)context + *(const uint32_t *)left;
    const Sample *b = (const Sample *)context + *(const uint32_t *)right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a, b);
}

uint32_t *samples_in_time_order(const Profile *profile) {
    Sample *samples = profile->samples.items;
    uint32_t *order = NEW_ARRAY(uint32_t, profile->samples.count);
    bool sorted = true;
    for (size_t index = 1; index < profile->samples.count; index++) {
        order[index] = index;
        sorted &= samples[index - 1].time <= samples[index].time;
    }
    if (!sorted)
        qsort_r(order, profile->samples.count, sizeof *order, compare_times, samples);
    return order;
}

int32_t *distinct_pids(const Profile *profile) {
    int32_t *pids = NEW_ARRAY(int32_t, profile->processes.count);
    SCOPED(map_deinit) Map taken = {};
    for (size_t row = profile->processes.count; row-- > 0;) {
        int32_t pid = profile->processes.items[row].pid;
        bool is_free = pid > 0 && pid < PID_LIMIT && ++*map_at(&taken, pid) == 1;
        pids[row] = is_free ? pid : PID_LIMIT + (int32_t)row;
    }
    return pids;
}

void ticker_init(Ticker *ticker, const Profile *profile) {
    const Recording *recording = &profile->recording;
    uint64_t intervals = profile_total_weight(profile) / recording->interval;
    uint64_t factor = intervals / (2 * profile->samples.count + SPARE_TICKS) + 1;
    *ticker = (Ticker){.weight = recording->interval * factor,
                       .start_time = recording->start_time,
                       .last_time = NEW_ARRAY(uint64_t, profile->threads.count)};
    ticker->carry = ticker->weight / 2;
    ticker->spacing = recording->unit == UNIT_NANOSECONDS ? ticker->weight : MILLISECOND;
    VECTOR_FOR_EACH(sample, &profile->samples)
        ticker->has_times |= sample->time != profile->samples.items[0].time;
}

void ticker_deinit(Ticker *ticker) {
    free(TAKE(ticker->last_time));
}

uint64_t ticker_count(Ticker *ticker, const Sample *sample) {
    uint64_t weight = sample->weight + ticker->carry;
    ticker->carry = weight % ticker->weight;
    return weight / ticker->weight;
}

uint64_t ticker_time(Ticker *ticker, const Sample *sample, uint64_t later) {
    uint64_t *last = &ticker->last_time[sample->thread];
    if (!ticker->has_times)
        return *last += ticker->spacing;
    uint64_t end = sample->time - MIN(sample->time, ticker->start_time);
    uint64_t time = end - MIN(end, later * ticker->spacing);
    return *last = MAX(*last, time);
}
