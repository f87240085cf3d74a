// What the machine code says about a frame that has no unwind data, and about those who may have
// called it. Answers are kept in the rule cache.
#pragma once

#include "unwind/search.h"
#include "unwind/trace.h"

// The frame's rule as trace_to_return finds it, perhaps with TRACE_INTO_SWITCH. False if its code
// cannot be read.
bool evidence_rule(Search *search, bool into_switch, CompactRule *rule, Certainty *certainty);
// The kind of call that a return address follows; a planted one counts as an indirect call's. A
// JIT's calls count as unreadable unless `reads_jit_code`.
CallKind evidence_call(Search *search, uint64_t pc, bool reads_jit_code, uint64_t *entry);
// How likely it is that `caller` made the call that the frame is in.
Reach evidence_reach(Search *search, const Caller *caller, bool reads_jit_code);
// Whether the frame's own code goes on from `pc`, which is then left over from a call that it made.
bool evidence_has_returned_to(Search *search, uint64_t pc);
// Whether the instructions just before the frame's set sp from elsewhere, as at the end of longjmp.
bool evidence_has_left_stack(Search *search);
