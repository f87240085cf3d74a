// The bottom of a stack, where no unwind data marks it. A failed step proves nothing by itself, as
// wrong data ends the same way, so each of these asks the machine code.
#pragma once

#include "unwind/walk.h"

// Whether the newest frame is in a program's entry code, or in that of a thread made by clone.
bool roots_hold_frame(const Walk *walk);
// Whether the null return address that `rule` gave marks the start of a coroutine.
bool roots_accept_null_return(const Walk *walk, CompactRule rule, uint64_t cfa, uint64_t fp);
