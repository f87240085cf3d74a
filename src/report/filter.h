// Narrows a profile, so that every view and export of it is narrowed alike.
#pragma once

#include "report/time_bound.h"

// A sample stays if it passes every kind of test that is given, and any one test of each kind.
typedef struct {
    StringVector processes; // a pid, a name, or a glob for the name or the arguments
    StringVector threads;   // a tid, a name, or a glob
    StringVector cgroups;   // a path with all that is below it, a last component, or a glob
    unsigned states;        // a bit for each ThreadState; 0 for all
    TimeBound since, until;
    // Extended regular expressions, found anywhere in a function's name.
    StringVector focus;  // only stacks with such a function
    StringVector ignore; // only stacks without
    StringVector hide;   // such functions leave the stacks, and their callers take their weight
    bool hide_kernel;    // the same for the kernel's functions
    bool no_inline;      // the same for inlined calls
} Filter;

// Finds a bad pattern before a long read.
[[nodiscard]] Error *filter_check_pattern(const char *pattern);
// The span outside which a reader may skip samples, in ns since 1970; 0 for an open end.
void filter_clock_range(const Filter *filter, uint64_t *since, uint64_t *until);

// Replaces the profile by one that holds nothing but what passes. If that is no sample at all,
// `*why_empty` becomes an explanation, to be freed.
[[nodiscard]] Error *filter_apply(const Filter *filter, Profile **profile, char **why_empty);
