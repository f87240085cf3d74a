// The last few profiles of a running recording. Older ones are dropped, so memory stays level.
#pragma once

#include "profile/profile.h"

typedef struct {
    VECTOR(Profile *) parts; // oldest first
    size_t limit;
} RecentProfiles;

void recent_profiles_deinit(RecentProfiles *recent);
// Takes the profile over.
void recent_profiles_add(RecentProfiles *recent, Profile *part);
// All of them as one new profile. There must be at least one.
[[nodiscard]] Error *recent_profiles_sum(const RecentProfiles *recent, Profile **sum);
