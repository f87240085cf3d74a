// What every command that reads a profile shares: its options, and the reading itself.
#pragma once

#include "cli/filtering.h"
#include "cli/finding.h"
#include "profile/profile.h"

#define DEFAULT_PROFILE "profile.spoor"

typedef struct {
    const char *event;
    uint32_t frequency; // of input that states none, or 0
    bool stitch;
    bool quiet_notes; // the command shows them itself
    Filter filter;
    FinderOptions finding;
} ReadingSettings;

extern const Option reading_options[];

// The option groups for a ReadingSettings at `offset` in a command's settings.
#define READING_GROUPS(offset)                                                                     \
    {"Filters", filter_options, (offset) + offsetof(ReadingSettings, filter)},                     \
        {"Reading", reading_options, offset}, {                                                    \
        "Finding binaries", finding_options, (offset) + offsetof(ReadingSettings, finding)         \
    }

// The one optional operand FILE.
[[nodiscard]] Error *cli_profile_operand(char **operands, int *status, const char **path);
// Shows progress, applies the filters, and warns of anything wrong with the input or of no samples.
[[nodiscard]] Error *cli_read_profile(const ReadingSettings *settings, const char *path,
                                      Profile **profile);
// Each note once, with its count, on standard error.
void cli_print_notes(const Profile *profile);
