// The kinds of frame that flame graphs tell apart by colour.
#pragma once

#include "report/call_tree.h"

// As Kind in viewer/profile.js.
typedef enum {
    KIND_USER,
    KIND_LIBRARY,
    KIND_KERNEL,
    KIND_JIT,
    KIND_PROCESS, // or the root
    KIND_CUT,
    KIND_BLOCKED, // a matter of a node's samples, so no label has it
    KIND_COUNT
} FrameKind;

FrameKind frame_kind(const Profile *profile, CallLabel label);

// A name as a box shows it: a function's has no parameters or template arguments. Raw text.
ALLOCATES char *frame_short_name(const char *name, FrameKind kind);
