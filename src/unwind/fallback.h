// Steps through code that has no unwind data. Each way to find the caller is checked against the
// machine code, and the least sure ones also by unwinding the rest of the stack.
#pragma once

#include "unwind/walk.h"

StackEnd fallback_step(Walk *walk);
// Finishes the walk from a return address on the stack whose call provably leads to the newest
// frame, which is in a file's code; or else gives `otherwise`.
StackEnd fallback_scan(Walk *walk, StackEnd otherwise);
