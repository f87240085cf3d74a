// What a recording ends with.
#pragma once

#include <stdio.h>

#include "profile/profile.h"

// A call tree of a screenful at most, and one line on the recording's health. The samples may
// have been summed by thread and stack.
void summary_print(FILE *out, const Profile *profile);
