// The live view of a session: a list of hot functions to browse on a terminal, and elsewhere the
// same list printed at each refresh.
#pragma once

#include "record/session.h"
#include "report/filter.h"

typedef struct {
    uint64_t refresh;
    uint64_t window; // how far back the view looks
    Filter filter;
} TopOptions;

// Finishes the session, and leaves the last list on the screen. `*ended` tells whether the target,
// the duration or a signal ended it, and not a key or a failure.
[[nodiscard]] Error *top_run(Session *session, const TopOptions *options, bool *ended);
