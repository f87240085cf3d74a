// Names the code that a runtime put at an address after it was first sampled. See profile/turns.h.
#pragma once

#include "record/naming.h"

// Adds the turns that samples of `timed_threads` fall in. `requests` are by module, have just been
// answered, and are used up. The profile must be gaining no more samples.
void name_reused_code(Profile *profile, const Map *requests, const Map *timed_threads);
