#include "report/health.h"

#include <math.h>

#include "report/time_bound.h"

bool health_has_account(const Profile *profile) {
    return profile->health.accounted_cpu && profile->recording.unit == UNIT_NANOSECONDS;
}

uint64_t health_unseen_cpu(const Profile *profile) {
    const Health *health = &profile->health;
    if (!health_has_account(profile))
        return 0;
    return health->accounted_cpu - MIN(health->accounted_cpu, health->weight[STATE_RUNNING]);
}

static void append_owned(Buffer *line, char *text) {
    buffer_text(line, text);
    free(text);
}

static void append_count(Buffer *line, uint64_t count, const char *what) {
    if (count)
        append_owned(line, memory_printf(", %s %s", text_of_count(count).text, what));
}

char *health_describe(const Profile *profile) {
    const Health *health = &profile->health;
    Buffer line = {};
    buffer_text(&line, text_of_count(health->samples).text);
    // Where there are no times, as in folded text and pprof, each row is the sum of many samples.
    buffer_text(&line, samples_have_times(profile) ? " sample" : " stack");
    buffer_text(&line, health->samples == 1 ? "" : "s");
    uint64_t user_stacks = health_user_stacks(health);
    if (user_stacks) {
        // Rounded down, so that 100% means all.
        double whole = floor(percent_of(10 * health->ends[END_COMPLETE], user_stacks)) / 10;
        append_owned(&line, memory_printf(", %.*f%% whole", whole < 100, whole));
    }
    append_owned(&line, memory_printf(", %s lost", text_of_count(health->lost).text));
    append_count(&line, health->throttled, "throttled");
    append_count(&line, health->guessed, "guessed");
    append_count(&line, health->stitched, "stitched");
    if (health_has_account(profile))
        append_owned(&line, memory_printf(", %s of CPU time unseen",
                                          text_of_duration(health_unseen_cpu(profile)).text));
    append_owned(&line, memory_printf(", source %s", profile->recording.source));
    return buffer_as_string(&line);
}

bool health_is_worrying(const Profile *profile) {
    const Health *health = &profile->health;
    uint64_t cut = health->ends[END_TRUNCATED] + health->ends[END_BROKEN];
    uint64_t unseen = health_unseen_cpu(profile);
    return health->lost || health->throttled || cut * 20 > health->samples ||
           (unseen * 10 > health->accounted_cpu && unseen / 20 > profile->recording.interval);
}

void health_print(const Screen *screen, const Profile *profile) {
    SCOPED_FREE char *line = health_describe(profile);
    screen_print_text(screen, health_is_worrying(profile) ? STYLE_WARM : STYLE_DIM, line,
                      UNLIMITED_WIDTH);
    fputc('\n', screen->out);
}

char *note_describe(const Note *note) {
    return note->count > 1
               ? memory_printf("%s (%s times)", note->text, text_of_count(note->count).text)
               : memory_copy_string(note->text);
}

char *health_describe_total(const Profile *profile) {
    const Recording *recording = &profile->recording;
    uint64_t total = profile_total_weight(profile);
    Buffer line = {};
    append_owned(&line,
                 memory_printf("%s%s%s %s%s", recording->target, *recording->target ? ": " : "",
                               text_of_weight(profile, total).text,
                               recording->unit == UNIT_NANOSECONDS ? "of " : "",
                               weight_name(profile)));
    if (recording->duration)
        append_owned(&line, memory_printf(" in %s", text_of_duration(recording->duration).text));
    for (size_t state = 0; recording->wall && state < STATE_COUNT; state++)
        append_owned(&line,
                     memory_printf(", %.0f%% %s", percent_of(profile->health.weight[state], total),
                                   thread_state_name(state)));
    return buffer_as_string(&line);
}

void health_print_total(const Screen *screen, const Profile *profile) {
    SCOPED_FREE char *total = health_describe_total(profile);
    screen_print_text(screen, STYLE_BOLD, total, UNLIMITED_WIDTH);
    fputc('\n', screen->out);
}
