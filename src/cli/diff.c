#include <math.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/display.h"
#include "cli/reading.h"
#include "export/html.h"
#include "report/diff_view.h"

enum { LINES_BESIDE_TABLE = 12, NOISE_ROWS = 10 };

typedef struct {
    bool normalize;
    const char *sort, *output;
    double threshold, fail_above;
    uint32_t limit;
    DisplaySettings display;
    ReadingSettings reading;
} Settings;

static const Option options[] = {
    {0, "normalize", nullptr, "compare shares of each profile, and not time", parse_flag,
     offsetof(Settings, normalize)},
    {0, "fail-above", "PERCENT",
     "exit with 3 if a function, or the whole, gained more than PERCENT of the old total",
     parse_percent, offsetof(Settings, fail_above)},
    {0, "sort", "self|total", "list each function's own time, or that with its callees (self)",
     parse_text, offsetof(Settings, sort)},
    {0, "threshold", "PERCENT", "leave out smaller changes", parse_percent,
     offsetof(Settings, threshold)},
    {'n', "limit", "N", "show N functions (the real changes and a few others)", parse_count,
     offsetof(Settings, limit)},
    {'o', "output", "OUT.html", "also write a differential flame graph, as a page for the browser",
     parse_text, offsetof(Settings, output)},
    {},
};

static Error *run(void *context, char **operands, int *status) {
    const Settings *settings = context;
    if (!operands[0] || !operands[1] || operands[2])
        return usage_error(status, error_new("name two profiles, the old and the new"));
    if (settings->output && !text_ends_with(settings->output, ".html"))
        return usage_error(status, error_new("-o names a page, so its name must end in .html"));
    SCOPED_PROFILE Profile *old = nullptr;
    SCOPED_PROFILE Profile *new = nullptr;
    TRY(cli_read_profile(&settings->reading, operands[0], &old));
    TRY(cli_read_profile(&settings->reading, operands[1], &new));
    SCOPED(diff_deinit) Diff diff = {};
    TRY(diff_init(&diff, old, new, settings->normalize));
    if (diff.normalized && !settings->normalize)
        cli_say(
            "comparing shares and not time, as %s does not state its rate; give that with -F HZ",
            operands[profile_has_bare_counts(new)]);
    if (settings->output)
        TRY(export_html_comparison(&diff, settings->output));

    Error *regression = diff_find_regression(&diff, settings->fail_above);
    DiffViewOptions view = {
        .order = settings->sort && strcmp(settings->sort, "total") == 0 ? ORDER_TOTAL : ORDER_SELF,
        .threshold = settings->threshold,
        .noise_limit = settings->limit ? settings->limit : NOISE_ROWS,
        .limit = cli_row_limit(&settings->display, settings->limit, LINES_BESIDE_TABLE)};
    Screen screen = cli_screen(&settings->display);
    if (settings->display.json)
        diff_view_print_json(stdout, &diff, &view, regression);
    else
        diff_view_print(&screen, &diff, &view);
    // The verdict should follow the table where both go to one log.
    if (regression) {
        fflush(stdout);
        *status = STATUS_REGRESSION;
    }
    return regression;
}

const Command diff_command = {
    .name = "diff",
    .summary = "show which functions gained and lost time between two profiles",
    .operands = "OLD NEW",
    .description =
        "Compares two profiles of the same work, which may be of different builds. Each change is\n"
        "a percentage of the old total, and is marked where sampling noise could explain it.",
    .examples = "spoor diff profile.spoor.old profile.spoor\n"
                "spoor diff before.spoor after.spoor -o change.html\n"
                "spoor diff --fail-above 5 main.spoor branch.spoor",
    .groups = {{"Comparing", options, 0},
               {"Output", display_options, offsetof(Settings, display)},
               READING_GROUPS(offsetof(Settings, reading))},
    .settings_size = sizeof(Settings),
    .defaults = &(Settings){.fail_above = INFINITY},
    .run = run,
};
