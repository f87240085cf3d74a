#include "base/text.h"
#include "cli/commands.h"
#include "cli/embedding.h"
#include "cli/reading.h"
#include "export/desktop.h"
#include "export/export.h"

typedef struct {
    const char *output;
    bool no_browser;
    SourceOptions source;
    ReadingSettings reading;
} Settings;

static const Option options[] = {
    {'o', "output", "OUT", "where to write the page (FILE.html)", parse_text,
     offsetof(Settings, output)},
    {0, "no-browser", nullptr, "only write the page and print its path", parse_flag,
     offsetof(Settings, no_browser)},
    {},
};

static Error *write_page(const Settings *settings, const Profile *profile, const char *page) {
    SCOPED(finder_release_scoped) Finder *finder = nullptr;
    TRY(cli_create_finder(&settings->reading.finding, &finder));
    ExportOptions how = {.finder = finder, .source = settings->source, .say = cli_say};
    return export_profile(profile, export_format_named("html"), &how, page);
}

static Error *run(void *context, char **operands, int *status) {
    const Settings *settings = context;
    const char *path = nullptr;
    TRY(cli_profile_operand(operands, status, &path));
    SCOPED_PROFILE Profile *profile = nullptr;
    TRY(cli_read_profile(&settings->reading, path, &profile));

    const char *browser = settings->no_browser ? nullptr : desktop_browser();
    SCOPED_FREE char *page = settings->output ? memory_copy_string(settings->output) : nullptr;
    if (!page)
        TRY(desktop_place_page(path, browser != nullptr, &page));
    TRY(write_page(settings, profile, page));
    SCOPED_FREE char *absolute = strcmp(page, "-") ? realpath(page, nullptr) : nullptr;
    if (!absolute)
        return nullptr; // it went down a pipe
    SCOPED_FREE char *clean = text_clean(absolute);
    puts(clean);
    SCOPED(error_free_scoped) Error *failure = browser ? desktop_open(browser, absolute) : nullptr;
    if (failure)
        cli_say("%s; open the page yourself, or set BROWSER", error_message(failure));
    else if (!browser && !settings->no_browser)
        cli_say("there is no browser to start here; the page works wherever you copy it");
    return nullptr;
}

const Command view_command = {
    .name = "view",
    .summary = "open a profile in the browser: flame graph, call tree, timeline and source lines",
    .operands = "[FILE]",
    .description =
        "Writes one HTML page that works offline, prints its path, and opens it with $BROWSER or\n"
        "the desktop's browser. FILE defaults to " DEFAULT_PROFILE ".",
    .examples = "spoor view\n"
                "spoor view --with-source --process nginx server.spoor",
    .groups = {{"Page", options, 0},
               {"Source text", embedding_options, offsetof(Settings, source)},
               READING_GROUPS(offsetof(Settings, reading))},
    .settings_size = sizeof(Settings),
    .run = run,
};
