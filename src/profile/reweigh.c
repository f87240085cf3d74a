#include "profile/reweigh.h"

void profile_reduce_to_counts(Profile *profile) {
    size_t kept = 0;
    uint64_t carry = profile->recording.interval / 2;
    VECTOR_FOR_EACH(sample, &profile->samples) {
        sample->weight = profile_intervals(profile, sample->weight, &carry);
        if (sample->weight)
            profile->samples.items[kept++] = *sample;
    }
    profile->samples.count = kept;
    profile_recount(profile);
    Recording recording = profile->recording;
    recording.event = BARE_COUNTS_EVENT;
    recording.unit = UNIT_EVENTS;
    recording.interval = 1;
    profile_describe(profile, &recording);
}

Error *profile_give_interval(Profile *profile, uint64_t interval) {
    if (profile_total_weight(profile) > TOTAL_WEIGHT_LIMIT / interval)
        return error_new("at this rate its counts make over a century, so they are not of samples");
    VECTOR_FOR_EACH(sample, &profile->samples)
        sample->weight *= interval;
    profile_recount(profile);
    Recording recording = profile->recording;
    recording.event = "cpu-clock";
    recording.unit = UNIT_NANOSECONDS;
    recording.interval = interval;
    profile_describe(profile, &recording);
    return nullptr;
}
