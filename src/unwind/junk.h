// A hand-written coroutine may start on a stack full of junk, with nothing to mark its bottom.
#pragma once

#include "unwind/walk.h"

// For a walk that did not reach a root. If it ran past a coroutine's entry, this drops the frames
// that were junk and gives END_COMPLETE; or else it gives `end`.
StackEnd junk_trim(Walk *walk, StackEnd end);
