#include "report/time_bound.h"

#include <ctype.h>

#include "base/clock.h"

enum { MINUTE_SECONDS = 60, HOUR_SECONDS = 3600, LAST_YEAR = 2500 };

// HH:MM[:SS[.FRACTION]]; gives what follows, or null.
static const char *read_time(const char *text, struct tm *fields, uint64_t *fraction) {
    text = strptime(text, "%H:%M", fields);
    if (text && *text == ':')
        text = strptime(text, ":%S", fields);
    if (!text || (*text != '.' && *text != ','))
        return text;
    for (uint64_t unit = SECOND / 10; isdigit((unsigned char)*++text); unit /= 10)
        *fraction += unit * (uint64_t)(*text - '0');
    return text;
}

bool time_bound_parse_clock(const char *text, TimeBound *bound) {
    struct tm fields = {.tm_isdst = -1};
    uint64_t fraction = 0;
    const char *rest = strptime(text, "%Y-%m-%d", &fields);
    if (!rest) {
        fields = (struct tm){};
        rest = read_time(text, &fields, &fraction);
        int seconds =
            fields.tm_hour * HOUR_SECONDS + fields.tm_min * MINUTE_SECONDS + fields.tm_sec;
        *bound = (TimeBound){BOUND_TIME_OF_DAY, (uint64_t)seconds * SECOND + fraction};
        return rest && !*rest;
    }
    if (*rest == 'T' || *rest == ' ')
        rest = read_time(rest + 1, &fields, &fraction);
    bool has_zone = rest && *rest;
    struct tm zone = {};
    if (has_zone)
        rest = strptime(rest, "%z", &zone);
    if (!rest || *rest || fields.tm_year + 1900 > LAST_YEAR)
        return false;
    int day = fields.tm_mday;
    time_t seconds = has_zone ? timegm(&fields) - zone.tm_gmtoff : mktime(&fields);
    *bound = (TimeBound){BOUND_CLOCK, (uint64_t)seconds * SECOND + fraction};
    return seconds >= 0 && fields.tm_mday == day;
}

// That time of day, some days after the day of `clock`.
static uint64_t on_day(uint64_t time_of_day, uint64_t clock, int days) {
    time_t seconds = (time_t)(clock / SECOND);
    struct tm fields = {};
    localtime_r(&seconds, &fields);
    int wanted = (int)(time_of_day / SECOND);
    fields.tm_mday += days;
    fields.tm_hour = wanted / HOUR_SECONDS;
    fields.tm_min = wanted % HOUR_SECONDS / MINUTE_SECONDS;
    fields.tm_sec = wanted % MINUTE_SECONDS;
    fields.tm_isdst = -1;
    return (uint64_t)mktime(&fields) * SECOND + time_of_day % SECOND;
}

// The last time it was that time during the recording, or else the nearest to it.
static uint64_t nearest_day(const Recording *recording, uint64_t time_of_day) {
    uint64_t start = recording->start_clock, end = start + recording->duration;
    int days = on_day(time_of_day, end, 0) <= end ? 0 : -1;
    uint64_t before = on_day(time_of_day, end, days), after = on_day(time_of_day, end, days + 1);
    return before >= start || start - before < after - end ? before : after;
}

static uint64_t subtract(uint64_t from, uint64_t amount) {
    return from - MIN(from, amount);
}

static uint64_t sample_time(const Recording *recording, TimeBound bound, uint64_t otherwise) {
    switch (bound.kind) {
    case BOUND_AFTER_START:
        return recording->start_time + bound.value;
    case BOUND_BEFORE_END:
        return subtract(recording->start_time + recording->duration, bound.value);
    case BOUND_CLOCK:
        return subtract(recording->start_time + bound.value, recording->start_clock);
    default:
        return otherwise;
    }
}

Error *time_range_resolve(const Recording *recording, TimeBound since, TimeBound until,
                          TimeRange *range) {
    if ((since.kind >= BOUND_CLOCK || until.kind >= BOUND_CLOCK) && !recording->start_clock)
        return error_new("this profile does not know the time of day; give --since and --until in "
                         "seconds from its start");
    if (since.kind == BOUND_TIME_OF_DAY)
        since = (TimeBound){BOUND_CLOCK, nearest_day(recording, since.value)};
    if (until.kind == BOUND_TIME_OF_DAY && since.kind == BOUND_CLOCK) {
        int days = on_day(until.value, since.value, 0) < since.value;
        until = (TimeBound){BOUND_CLOCK, on_day(until.value, since.value, days)};
    } else if (until.kind == BOUND_TIME_OF_DAY) {
        until = (TimeBound){BOUND_CLOCK, nearest_day(recording, until.value)};
    }
    *range =
        (TimeRange){sample_time(recording, since, 0), sample_time(recording, until, UINT64_MAX)};
    if (since.kind && range->since > range->until)
        return error_new("--until is earlier than --since");
    return nullptr;
}

bool samples_have_times(const Profile *profile) {
    VECTOR_FOR_EACH(sample, &profile->samples) {
        if (!sample->time)
            return false;
    }
    return true;
}
