// One end of a range of time, as a person writes it.
#pragma once

#include "profile/profile.h"

typedef enum {
    BOUND_NONE,
    BOUND_AFTER_START,
    BOUND_BEFORE_END,
    BOUND_CLOCK,       // since 1970
    BOUND_TIME_OF_DAY, // since local midnight, on a day that the recording decides
} BoundKind;

typedef struct {
    BoundKind kind;
    uint64_t value;
} TimeBound;

typedef struct {
    uint64_t since, until; // on the samples' clock; `until` is not part of it
} TimeRange;

// "14:30", "14:30:15.5", or a date with or without such a time. A date is local unless Z or an
// offset such as +02:00 follows.
bool time_bound_parse_clock(const char *text, TimeBound *bound);

[[nodiscard]] Error *time_range_resolve(const Recording *recording, TimeBound since,
                                        TimeBound until, TimeRange *range);

// Not so where a row is the sum of many samples, as in folded text and pprof.
bool samples_have_times(const Profile *profile);
