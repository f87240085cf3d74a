// Adds one profile to another.
#pragma once

#include "profile/profile.h"

// Accumulates profiles, keeping what it needs to know a process or thread when it comes again.
typedef struct {
    Profile *profile;
    Map processes, threads, mappings;
    size_t parts;
    bool was_reduced; // some weights became bare counts
} Merger;

void merger_init(Merger *merger);
// Destroys the profile too, unless it was taken.
void merger_deinit(Merger *merger);

// The profiles may be of different machines, builds and rates; different kinds of event are
// refused. Times move onto the first profile's clock.
[[nodiscard]] Error *merger_add(Merger *merger, const Profile *part);
// The same, but where only one of the two has bare counts, it reduces the other to those.
[[nodiscard]] Error *merger_add_any(Merger *merger, Profile *part);
// For after parts that may not have come in the order of their times.
void merger_put_in_order(Merger *merger);
