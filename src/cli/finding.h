// The options that say where binaries and debug files are.
#pragma once

#include "cli/command.h"
#include "object/finder.h"

// For a FinderOptions.
extern const Option finding_options[];

[[nodiscard]] Error *cli_create_finder(const FinderOptions *options, Finder **finder);
