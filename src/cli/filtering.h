// The options that narrow a profile.
#pragma once

#include "cli/command.h"
#include "report/filter.h"

// For a Filter.
extern const Option filter_options[];
