// The live sources, best first, and the choice among them.
#pragma once

#include "source/source.h"

typedef struct {
    const char *name;
    LiveSourceOpen *open;
    const char *drawback; // for the user, when `auto` has to fall back on it
} LiveSource;

// Ends with a row that has no name.
extern const LiveSource live_sources[];

// Opens the named source, or with "auto" or null the first that works. If a better one did not,
// `*advice` becomes a text for the user, to be freed, that says what it would need.
[[nodiscard]] Error *choose_source(const char *name, const SamplingOptions *options,
                                   Source **source, char **advice);
