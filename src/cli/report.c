#include "cli/commands.h"
#include "cli/display.h"
#include "cli/reading.h"
#include "report/function_search.h"
#include "report/health.h"
#include "report/line_view.h"
#include "report/table_view.h"
#include "report/tree_view.h"

constexpr double THRESHOLD_UNSET = -1;
constexpr double TREE_THRESHOLD = 0.5;
constexpr double FUNCTION_THRESHOLD = 2;

enum { LINES_BESIDE_TABLE = 6, SCREENS_OF_TREE = 3, CALLER_LEVELS = 12 };

typedef struct {
    bool flat, inverted, keep_recursion;
    const char *callers, *callees, *lines, *by, *sort;
    double threshold;
    uint32_t max_depth, limit;
    StringVector source_maps;
    DisplaySettings display;
    ReadingSettings reading;
} Settings;

static const Option options[] = {
    {0, "flat", nullptr, "list the functions, by the time in their own code", parse_flag,
     offsetof(Settings, flat)},
    {0, "by", "function|file|module|process|thread|cgroup", "list these instead", parse_text,
     offsetof(Settings, by)},
    {0, "inverted", nullptr, "start from the running functions, and go up to their callers",
     parse_flag, offsetof(Settings, inverted)},
    {0, "callers", "FUNCTION", "show who calls it", parse_text, offsetof(Settings, callers)},
    {0, "callees", "FUNCTION", "show what it calls", parse_text, offsetof(Settings, callees)},
    {0, "lines", "FUNCTION", "show its source, with the cost of each line", parse_text,
     offsetof(Settings, lines)},
    {0, "source-map", "OLD=NEW", "source files under OLD are now under NEW; may be repeated",
     parse_texts, offsetof(Settings, source_maps)},
    {0, "threshold", "PERCENT",
     "leave out what is smaller (0.5 for trees, 2 of a FUNCTION, 0 for lists)", parse_percent,
     offsetof(Settings, threshold)},
    {0, "max-depth", "N", "show N levels of a tree below its top (all, or 12 of callers)",
     parse_count, offsetof(Settings, max_depth)},
    {0, "keep-recursion", nullptr, "show each level of recursive calls in a tree", parse_flag,
     offsetof(Settings, keep_recursion)},
    {0, "sort", "self|total", "the order of a list (self)", parse_text, offsetof(Settings, sort)},
    {'n', "limit", "N", "show N rows of a list (a screenful, or all in a pipe)", parse_count,
     offsetof(Settings, limit)},
    {},
};

static double threshold_or(const Settings *settings, double usual) {
    return settings->threshold == THRESHOLD_UNSET ? usual : settings->threshold;
}

static void show_table(const Settings *settings, const Screen *screen, const Profile *profile) {
    TableOptions table = {
        .order = settings->sort && strcmp(settings->sort, "total") == 0 ? ORDER_TOTAL : ORDER_SELF,
        .threshold = threshold_or(settings, 0),
        .limit = cli_row_limit(&settings->display, settings->limit, LINES_BESIDE_TABLE)};
    while (settings->by && strcmp(settings->by, grouping_name(table.grouping)) != 0)
        table.grouping++;
    if (settings->display.json)
        table_print_json(stdout, profile, &table);
    else
        table_print(screen, profile, &table);
}

static void show_tree(const Settings *settings, const Screen *screen, const Profile *profile,
                      const bool *chosen) {
    TreeOptions tree = {.kind = settings->callers    ? TREE_CALLERS
                                : settings->callees  ? TREE_CALLEES
                                : settings->inverted ? TREE_INVERTED
                                                     : TREE_TOP_DOWN,
                        .chosen = chosen,
                        .recursion = settings->keep_recursion ? RECURSION_KEPT : RECURSION_FOLDED,
                        .threshold =
                            threshold_or(settings, chosen ? FUNCTION_THRESHOLD : TREE_THRESHOLD),
                        .max_depth = settings->max_depth};
    // Far callers are much the same for everything, and would bury the near ones.
    if (!tree.max_depth && !settings->display.json && (settings->callers || settings->inverted))
        tree.max_depth = CALLER_LEVELS;
    if (settings->threshold == THRESHOLD_UNSET)
        tree.most_lines = SCREENS_OF_TREE * screen->height;
    if (settings->display.json)
        tree_view_print_json(stdout, profile, &tree);
    else
        tree_view_print(screen, profile, &tree);
}

static Error *show_lines(const Settings *settings, const Screen *screen, const Profile *profile,
                         const bool *chosen) {
    SCOPED(finder_release_scoped) Finder *finder = nullptr;
    TRY(cli_create_finder(&settings->reading.finding, &finder));
    SCOPED(source_files_destroy_scoped) SourceFiles *sources = nullptr;
    TRY(source_files_create(profile, finder, &settings->source_maps, &sources));
    LineOptions lines = {chosen, sources, threshold_or(settings, FUNCTION_THRESHOLD)};
    return settings->display.json ? line_view_print_json(stdout, profile, &lines)
                                  : line_view_print(screen, profile, &lines);
}

static Error *run(void *context, char **operands, int *status) {
    const Settings *settings = context;
    bool is_table = settings->flat || settings->by;
    if (is_table + settings->inverted + !!settings->callers + !!settings->callees +
            !!settings->lines >
        1)
        return usage_error(status, error_new("choose one of --flat or --by, --inverted, --callers, "
                                             "--callees and --lines"));
    const char *path = nullptr;
    TRY(cli_profile_operand(operands, status, &path));
    SCOPED_PROFILE Profile *profile = nullptr;
    TRY(cli_read_profile(&settings->reading, path, &profile));

    const char *function = settings->callers   ? settings->callers
                           : settings->callees ? settings->callees
                                               : settings->lines;
    SCOPED_FREE bool *chosen = nullptr;
    if (function)
        TRY(function_search(profile, function, &chosen));
    Screen screen = cli_screen(&settings->display);
    if (!settings->display.json) {
        health_print_total(&screen, profile);
        health_print(&screen, profile);
        if (!profile->samples.count)
            return nullptr;
    }
    if (settings->lines)
        return show_lines(settings, &screen, profile, chosen);
    if (is_table)
        show_table(settings, &screen, profile);
    else
        show_tree(settings, &screen, profile, chosen);
    return nullptr;
}

const Command report_command = {
    .name = "report",
    .summary = "show where the time went: a call tree, a list, callers or source lines",
    .operands = "[FILE]",
    .description =
        "Prints a profile's call tree, or another view of it. `total` is the share of samples "
        "that\n"
        "have a function anywhere on their stack, and `self` of those that were in its own code.\n"
        "A FUNCTION needs no parameters or namespaces. FILE defaults to " DEFAULT_PROFILE ".",
    .examples = "spoor report\n"
                "spoor report --flat\n"
                "spoor report --callers malloc\n"
                "spoor report --lines Parser::next\n"
                "spoor report --by thread --state blocked --since 2 --until 5",
    .groups = {{"Views", options, 0},
               {"Output", display_options, offsetof(Settings, display)},
               READING_GROUPS(offsetof(Settings, reading))},
    .settings_size = sizeof(Settings),
    .defaults = &(Settings){.threshold = THRESHOLD_UNSET},
    .run = run,
};
