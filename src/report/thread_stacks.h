// Each thread's stack, frame by frame, as a debugger lists it.
#pragma once

#include "report/screen.h"

// For a profile with one sample per thread. Threads with equal stacks are listed together, the
// rarest stacks first.
void thread_stacks_print(const Screen *screen, const Profile *profile);
