// Go's runtime runs the scheduler, C and the vdso on the thread's own stack, for a goroutine.
#pragma once

#include "unwind/walk.h"

// The step out of a function that switches stacks.
StackEnd go_step_across_stacks(Walk *walk);
