// Adds one profile to another.
#pragma once

#include "profile/profile.h"

// Accumulates profiles, keeping what it needs to know a process or thread when it comes again.
typedef struct {
    Profile *profile;
    Map processes, threads, mappings;
    size_t parts;
} Merger;

void merger_init(Merger *merger);
// Destroys the profile too, unless it was taken.
void merger_deinit(Merger *merger);

// The profiles may be of different machines, builds and rates; different kinds of event are
// refused. Times move onto the first profile's clock.
MUST_USE Error *merger_add(Merger *merger, const Profile *part);
