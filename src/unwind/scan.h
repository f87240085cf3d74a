// The last resort: looking through a frame's words for its return address.
#pragma once

#include "unwind/search.h"

// Finishes the walk, or declines. Old return addresses lie about in a frame's unused slots. So one
// whose call provably leads here wins over all others, and those that are only plausible must be
// among the first `trusted_words`.
StackEnd scan_for_caller(Search *search, unsigned trusted_words);

// A function that realigns its stack pushes a copy of its return address at the new place. This
// moves `caller` from there to the original, at most the alignment further up; false if it is not.
bool scan_past_copied_return(Walk *walk, Caller *caller);
