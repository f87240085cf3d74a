#include "profile/merge.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "export/export.h"

typedef struct {
    const char *output;
    ReadingSettings reading;
} Settings;

static const Option options[] = {
    {'o', "output", "OUT",
     "the file to write; its name picks the format as for export, or else it is a .spoor file",
     parse_text, offsetof(Settings, output)},
    {},
};

static Error *run(void *context, char **operands, int *status) {
    Settings *settings = context;
    if (!*operands || !settings->output)
        return usage_error(status, error_new("give the profiles to merge, and -o OUT"));
    SCOPED(merger_deinit) Merger merger = {};
    merger_init(&merger);
    for (char **path = operands; *path; path++) {
        SCOPED_PROFILE Profile *part = nullptr;
        TRY(cli_read_profile(&settings->reading, *path, &part));
        TRY(error_context(merger_add_any(&merger, part), "%s", *path));
    }
    merger_put_in_order(&merger);
    if (merger.was_reduced)
        cli_say("the result counts samples and not time, as some input does not state its rate; "
                "give that with -F HZ");
    SCOPED(finder_release_scoped) Finder *finder = nullptr;
    TRY(cli_create_finder(&settings->reading.finding, &finder));
    const ExportFormat *format =
        export_format_of_path(settings->output) ?: export_format_named("spoor");
    return export_profile(merger.profile, format, &(ExportOptions){finder}, settings->output);
}

const Command merge_command = {
    .name = "merge",
    .summary = "add profiles together",
    .operands = "FILE... -o OUT",
    .description =
        "Adds profiles of any format, machine, build and rate into one file, each sample\n"
        "weighing the time that it stands for. They must be of one kind of event.",
    .examples = "spoor merge run1.spoor run2.spoor perf.data -o all.spoor\n"
                "sudo spoor merge /var/lib/spoor --since 02:00 --until 02:30 -o night.html\n",
    .groups = {{"Options", options, 0}, READING_GROUPS(offsetof(Settings, reading))},
    .settings_size = sizeof(Settings),
    .run = run,
};
