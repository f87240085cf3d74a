// The options that put source text into the viewer's page.
#pragma once

#include "cli/command.h"

// For a SourceOptions.
extern const Option embedding_options[];
