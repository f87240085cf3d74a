// What the machine code says about a frame that has no unwind data, and about those who may have
// called it. Answers are kept in the rule cache.
#pragma once

#include "unwind/trace.h"
#include "unwind/walk.h"

// The frame whose caller is sought.
typedef struct {
    Walk *walk;
    UnwindFrame frame;
    bool is_caller;
    const UnwindTables *tables;
    Code code;
    bool ran_out; // some attempt needed bytes that we do not have
} Search;

// For the walk's newest frame.
void search_init(Search *search, Walk *walk);

typedef struct {
    uint64_t pc, sp, fp;
} Caller;

// The frame's rule as trace_to_return finds it. False if its code cannot be read.
bool evidence_rule(Search *search, CompactRule *rule, Certainty *certainty);
// The kind of call that a return address follows; a planted one counts as an indirect call's. A
// JIT's calls count as unreadable unless `reads_jit_code`.
CallKind evidence_call(Search *search, uint64_t pc, bool reads_jit_code, uint64_t *entry);
// How likely it is that `caller` made the call that the frame is in.
Reach evidence_reach(Search *search, const Caller *caller, bool reads_jit_code);
