// A runtime reuses addresses, and tells of it too late for the recorder to give the new code frames
// of its own. So a frame's later names come as turns, and samples are sorted out by their times.
#pragma once

#include "profile/profile.h"

// Gives each turn that was sampled a frame, moves its samples there, and leaves no turns.
void profile_apply_turns(Profile *profile);
