// A process as it is now: a profile with one sample for each of its threads.
#pragma once

#include "record/pipeline.h"

// Threads are read one after another, and the process as a whole is never stopped.
[[nodiscard]] Error *capture_stacks(pid_t pid, const PipelineOptions *options, Profile **profile);
