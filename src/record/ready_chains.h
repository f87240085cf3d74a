// Call chains that the kernel or another tool found do not say whether they reached a root.
#pragma once

#include "profile/profile.h"

// A walk by frame pointers ends in the C library's start-up code, a frame or two short of the root
// that unwind data knows. Once frames have names, this counts such chains as complete.
void ready_chains_judge(Profile *profile);
