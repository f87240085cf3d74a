// Works out a function's frame from its machine code, by following the branches and keeping count
// of what happens to sp, fp and the return address.
#pragma once

#include "unwind/code.h"

typedef enum {
    TRACE_NO_RETURN, // no way out was found
    TRACE_LOST_SP,   // there is one, with sp from we know not where, but not from fp
    TRACE_DOUBTFUL,  // it may be a switch, or lie past a call that never returns
    TRACE_CERTAIN,
} Certainty;

// The rule at `pc`, from the instructions between there and a return. `after_call` says that `pc`
// is a return address.
Certainty trace_to_return(Code *code, uint64_t pc, bool after_call, CompactRule *rule);

typedef enum {
    REACH_NEVER,
    REACH_AT_OTHER_DEPTH, // for callers: it does, but not with the stack as they find it
    REACH_PERHAPS,        // by a switch, or a path that was not followed
    REACH_MAYBE,          // by an indirect tail call
    REACH_AT_SOME_DEPTH,  // with sp moved by an unknown amount
    REACH_SURELY,         // with sp `depth` bytes lower
} Reach;

// Whether control gets from `entry` to `pc` without a call that is still open. With `after_call`,
// the goal is the call that returns to `pc`.
Reach trace_from_entry(Code *code, uint64_t entry, uint64_t pc, bool after_call, uint32_t *depth);
