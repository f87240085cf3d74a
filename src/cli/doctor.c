#include "record/doctor.h"
#include "cli/commands.h"
#include "cli/finding.h"

static Error *run([[maybe_unused]] void *settings, char **operands, int *status) {
    if (*operands)
        return usage_error(status, error_new("doctor takes no operands"));
    SCOPED(finder_release_scoped) Finder *finder = nullptr;
    TRY(cli_create_finder(&(FinderOptions){}, &finder));
    return doctor_examine(finder, stdout);
}

const Command doctor_command = {
    .name = "doctor",
    .summary = "say what works on this machine, and what would unlock more",
    .operands = "",
    .description = "Tries each source on a child of its own, and names the setting or capability\n"
                   "that each missing feature needs. It changes nothing.",
    .examples = "spoor doctor\nsudo spoor doctor",
    .run = run,
};
