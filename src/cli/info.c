#include "report/info.h"

#include "cli/commands.h"
#include "cli/display.h"
#include "cli/reading.h"

typedef struct {
    bool everything;
    DisplaySettings display;
    ReadingSettings reading;
} Settings;

static const Option options[] = {
    {0, "all", nullptr, "list every process, thread and file, and not only the busiest", parse_flag,
     offsetof(Settings, everything)},
    {},
};

static Error *run(void *context, char **operands, int *status) {
    Settings *settings = context;
    const char *path = nullptr;
    TRY(cli_profile_operand(operands, status, &path));
    SCOPED_PROFILE Profile *profile = nullptr;
    settings->reading.quiet_notes = true;
    TRY(cli_read_profile(&settings->reading, path, &profile));
    Screen screen = cli_screen(&settings->display);
    if (settings->display.json)
        info_print_json(stdout, profile);
    else
        info_print(&screen, profile, settings->everything);
    return nullptr;
}

const Command info_command = {
    .name = "info",
    .summary = "say what a profile holds, and how healthy it is",
    .operands = "[FILE]",
    .description = "Says what was recorded and how, how many stacks are whole, what was lost, and\n"
                   "where each file's names came from. FILE defaults to " DEFAULT_PROFILE ".",
    .examples = "spoor info\n"
                "spoor info --json build.spoor",
    .groups = {{"Options", options, 0},
               {"Output", display_options, offsetof(Settings, display)},
               READING_GROUPS(offsetof(Settings, reading))},
    .settings_size = sizeof(Settings),
    .run = run,
};
