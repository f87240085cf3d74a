// The options that say how a text view is laid out.
#pragma once

#include "cli/command.h"
#include "report/screen.h"

typedef struct {
    bool json;
    bool full_names;
    uint32_t width;
} DisplaySettings;

extern const Option display_options[];

// Standard output, as the options want it.
Screen cli_screen(const DisplaySettings *settings);
// How many rows of a list to show: `wanted` unless that is 0, else what fits the terminal.
size_t cli_row_limit(const DisplaySettings *settings, uint32_t wanted, size_t other_lines);
