#include "cli/reading.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/progress.h"
#include "profile/reweigh.h"
#include "record/load.h"
#include "report/health.h"

const Option reading_options[] = {
    {'e', "event", "EVENT", "which event to read from a file that has several", parse_text,
     offsetof(ReadingSettings, event)},
    {'F', "frequency", "HZ",
     "the rate at which folded text or a Sysprof capture was sampled, which makes its counts CPU "
     "time",
     parse_count, offsetof(ReadingSettings, frequency)},
    {0, "stitch", nullptr, "complete cut stacks in raw samples from the same thread's earlier ones",
     parse_flag, offsetof(ReadingSettings, stitch)},
    {},
};

Error *cli_profile_operand(char **operands, int *status, const char **path) {
    if (operands[0] && operands[1])
        return usage_error(status, error_new("one profile at a time, but %s follows %s",
                                             operands[1], operands[0]));
    *path = operands[0] ? operands[0] : DEFAULT_PROFILE;
    return nullptr;
}

static void show_progress(void *line, double fraction, const Health *health) {
    if (!progress_is_due(line))
        return;
    ShortText samples = text_of_count(health->samples);
    if (fraction > 0)
        progress_show(line, "spoor: reading, %.0f%%, %s samples", 100 * fraction, samples.text);
    else
        progress_show(line, "spoor: reading, %s samples", samples.text);
}

Error *cli_read_profile(const ReadingSettings *settings, const char *path, Profile **profile) {
    const Filter *filter = &settings->filter;
    SCOPED(finder_release_scoped) Finder *finder = nullptr;
    TRY(cli_create_finder(&settings->finding, &finder));
    SCOPED(progress_clear) ProgressLine line = progress_begin(true);
    LoadOptions options = {.pipeline = {.finder = finder, .stitch = settings->stitch},
                           .event = settings->event,
                           .progress = show_progress,
                           .context = &line};
    filter_clock_range(filter, &options.since_clock, &options.until_clock);
    TRY(load_profile(path, &options, profile));
    progress_clear(&line);
    if (settings->frequency && profile_has_bare_counts(*profile))
        TRY(error_context(profile_give_interval(*profile, MAX(SECOND / settings->frequency, 1)),
                          "%s", path));
    if (!settings->quiet_notes)
        cli_print_notes(*profile);
    SCOPED_FREE char *why_empty = nullptr;
    TRY(filter_apply(filter, profile, &why_empty));
    if (!(*profile)->samples.count)
        cli_say("%s: %s", path, why_empty ? why_empty : "this profile has no samples");
    return nullptr;
}

void cli_print_notes(const Profile *profile) {
    VECTOR_FOR_EACH(note, &profile->notes) {
        SCOPED_FREE char *text = note_describe(note);
        cli_say("%s", text);
    }
}
