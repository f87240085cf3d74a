// What a live recording notes about this machine.
#pragma once

#include "profile/profile.h"

// Fills in the host, kernel and CPU, with text that lives in `arena`, and starts the clocks.
void machine_describe(Recording *recording, Arena *arena);
