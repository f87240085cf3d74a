// Samples by stopping one thread at a time. It needs only the right to trace the target.
#pragma once

#include "source/source.h"

LiveSourceOpen ptrace_source_open;

// For the user, when this source is chosen for lack of a better one. docs/ptrace.md has the rest.
#define PTRACE_SIDE_EFFECTS                                                                        \
    "under ptrace, setuid programs get no privileges, debuggers and LeakSanitizer cannot attach, " \
    "and a large write to a pipe, socket or terminal may now and then return early"
