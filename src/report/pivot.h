// Call trees as seen from some functions. Each sample counts once, whatever recursion there is.
#pragma once

#include "report/call_tree.h"

// `chosen` has a flag for each function. The root's children are the chosen functions.

// Of the samples that pass through them.
uint64_t pivot_weight(const CallTree *tree, const bool *chosen);

// What they call, from their outermost place on each stack.
void pivot_callees(CallTree *out, const CallTree *tree, const bool *chosen);

// Who calls them, from their innermost place on each stack. Without `chosen`, the inverted tree:
// whatever was running, then its callers. The whole of such a tree can be far larger than `tree`,
// so nodes lighter than `least` or at `max_depth` get no children.
void pivot_callers(CallTree *out, const CallTree *tree, const bool *chosen, uint64_t least,
                   uint32_t max_depth);
