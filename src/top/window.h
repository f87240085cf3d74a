// The last few profiles of a running recording. Older ones are dropped, so memory stays level.
#pragma once

#include "profile/profile.h"

typedef struct {
    VECTOR(Profile *) parts; // oldest first
    size_t limit;
} Window;

void window_deinit(Window *window);
// Takes the profile over.
void window_add(Window *window, Profile *part);
// All of them as one new profile. There must be at least one.
MUST_USE Error *window_sum(const Window *window, Profile **sum);
