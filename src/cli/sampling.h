// What every command that samples shares: the target and how it is sampled.
#pragma once

#include "cli/finding.h"
#include "record/session.h"

typedef struct {
    StringVector pids;
    bool whole_system;
    uint32_t frame_limit;
    SessionOptions session;
    FinderOptions finding;
} SamplingSettings;

extern const Option target_options[];
extern const Option sampling_options[];

// The option groups for a SamplingSettings at `offset` in a command's settings.
#define SAMPLING_GROUPS(offset)                                                                    \
    {"Target", target_options, offset}, {"Sampling", sampling_options, offset}, {                  \
        "Finding binaries", finding_options, (offset) + offsetof(SamplingSettings, finding)        \
    }

// Checks that there is exactly one target, fills in the defaults, and starts the session.
// `command` is the operands, which may be none.
[[nodiscard]] Error *cli_start_session(SamplingSettings *settings, char **command, int *status,
                                       Session **session);
