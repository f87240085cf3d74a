// The search for the caller of a frame that has no unwind data.
#pragma once

#include "unwind/code.h"
#include "unwind/walk.h"

// An attempt that found no caller.
#define DECLINED ((StackEnd)(WALK_ON + 1))

// How many guessed callers one walk may put on trial.
enum { TRIAL_LIMIT = 12 };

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
// The caller that a rule gives. False if that needs what we do not have.
bool search_apply(Search *search, CompactRule rule, Caller *caller);
// Adds the caller to the walk. `method` holds the FrameFlags that say how it was found.
StackEnd search_accept(Search *search, const Caller *caller, uint8_t method);
// Keeps the caller only if the stack goes on from there to a root, and has then finished the walk.
StackEnd search_put_on_trial(Search *search, const Caller *caller);
