// Other tools' formats cannot say how a stack ended, so one that was cut gets a mark in the place
// of its root.
#pragma once

#include <string.h>

#include "unwind/unwind.h"

typedef enum { MARK_NONE, MARK_TRUNCATED, MARK_BROKEN, MARK_NO_STACK, MARK_COUNT } Mark;

static inline const char *mark_name(Mark mark) {
    return (const char *const[]){"", "[truncated]", "[broken]", "[no stack]"}[mark];
}

// How a stack ended whose root has this name. END_COMPLETE if that is no mark.
static inline StackEnd end_marked_by(const char *name) {
    return !strcmp(name, mark_name(MARK_TRUNCATED))  ? END_TRUNCATED
           : !strcmp(name, mark_name(MARK_BROKEN))   ? END_BROKEN
           : !strcmp(name, mark_name(MARK_NO_STACK)) ? END_KERNEL_ONLY
                                                     : END_COMPLETE;
}
