#include "export/export.h"
#include "cli/commands.h"
#include "cli/embedding.h"
#include "cli/reading.h"

typedef struct {
    const char *format, *output;
    ExportOptions export;
    ReadingSettings reading;
} Settings;

static const Option options[] = {
    {'f', "format", "spoor|folded|svg|html|pprof|callgrind|gmon|sysprof|perf|firefox|speedscope",
     "the format to write (default: by the ending of OUT)", parse_text, offsetof(Settings, format)},
    {'o', "output", "OUT", "the file to write, or for gmon the folder (default: standard output)",
     parse_text, offsetof(Settings, output)},
    {},
};

static Error *run(void *context, char **operands, int *status) {
    Settings *settings = context;
    const char *path;
    const ExportFormat *format;
    TRY(cli_profile_operand(operands, status, &path));
    TRY(usage_error(status, export_find_format(settings->format, settings->output, &format)));
    if (settings->export.source.wanted && strcmp(format->name, "html") != 0)
        return usage_error(
            status, error_new("--with-source is for html; %s holds no source text", format->name));
    SCOPED_PROFILE Profile *profile = nullptr;
    TRY(cli_read_profile(&settings->reading, path, &profile));
    SCOPED(finder_release_scoped) Finder *finder = nullptr;
    TRY(cli_create_finder(&settings->reading.finding, &finder));
    settings->export.finder = finder;
    settings->export.say = cli_say;
    return export_profile(profile, format, &settings->export, settings->output);
}

const Command export_command = {
    .name = "export",
    .summary = "convert a profile for another tool",
    .operands = "[FILE]",
    .description = "Converts FILE (default profile.spoor) to another format. FILE may be a .spoor\n"
                   "file, a perf.data, a Sysprof capture, a pprof profile or folded text.",
    .examples = "spoor export -o flames.svg\n"
                "spoor export -f folded | sort -k2 -n | tail\n"
                "spoor export perf.data -o profile.spoor\n",
    .groups = {{"Options", options, 0},
               {"Source text", embedding_options, offsetof(Settings, export.source)},
               READING_GROUPS(offsetof(Settings, reading))},
    .settings_size = sizeof(Settings),
    .defaults = &(Settings){.output = "-"},
    .run = run,
};
