// Works out a function's frame from its machine code: from where it returns, or where it began.
#pragma once

#include "unwind/code.h"

typedef enum {
    TRACE_NO_RETURN, // no way out was found
    TRACE_LOST_SP,   // there is one, with sp from we know not where, but not from fp
    TRACE_DOUBTFUL,  // it may be a switch, or lie past a call that never returns
    TRACE_REALIGNED, // the rule leads to a copy of the return address, below the real one
    TRACE_CERTAIN,
} Certainty;

typedef enum {
    TRACE_AFTER_CALL = 1,  // `pc` is a return address
    TRACE_INTO_SWITCH = 2, // an indirect jump is also taken for a switch, whose first case follows
} TraceOptions;

// The rule at `pc`, from the instructions between there and a return. `how` holds TraceOptions.
Certainty trace_to_return(Code *code, uint64_t pc, unsigned how, CompactRule *rule);

typedef enum {
    REACH_NEVER,
    REACH_AT_OTHER_DEPTH, // for callers: it does, but not with the stack as they find it
    REACH_PERHAPS,        // by a switch, or a path that was not followed
    REACH_MAYBE,          // by an indirect tail call
    REACH_AT_SOME_DEPTH,  // with sp moved by an unknown amount
    REACH_SURELY,         // and `rule` holds there
} Reach;

// Whether control gets from `entry` to `pc` without a call that is still open. With `after_call`,
// the goal is the call that returns to `pc`.
Reach trace_from_entry(Code *code, uint64_t entry, uint64_t pc, bool after_call, CompactRule *rule);
