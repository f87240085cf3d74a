// Finishes a blocking write to a pipe or a socket that a stop has cut short.
//
// Having the thread write the rest would take changed registers, and corrupt its output if we were
// killed meanwhile. So the thread stays stopped while we write for it, and its result is kept
// current: whenever it is let go, it sees a true count, or EIO if we died in mid-write.
#pragma once

#include "source/ptrace/stop.h"

typedef struct Remainder Remainder;

// NULL unless the thread's call is such a write, and we can reach its descriptor.
Remainder *remainder_create(pid_t pid, const Stopped *stopped);
void remainder_destroy(Remainder *remainder);

// To wait on for room.
int remainder_fd(const Remainder *remainder);
// Writes what there is room for. True once the call is over: all was written, or the write failed,
// or its time is up.
bool remainder_advance(Remainder *remainder);
