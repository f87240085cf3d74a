// Between weights and bare counts of samples, as profile_has_bare_counts means them.
#pragma once

#include "profile/profile.h"

// Counts each sampling interval as one sample.
void profile_reduce_to_counts(Profile *profile);
// Takes each counted sample for `interval` of CPU time.
[[nodiscard]] Error *profile_give_interval(Profile *profile, uint64_t interval);
