// Drops from a profile all that its samples do not use, so that a narrowed profile can be shared
// without the names and arguments of the rest.
#pragma once

#include "profile/profile.h"

// Consumes `profile`. The calls that `hidden` marks, by index in Names.calls, leave the stacks.
Profile *subset_extract(Profile *profile, const bool *hidden);
