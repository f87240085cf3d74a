// The bottom of a stack, where no unwind data marks it. A failed step proves nothing by itself, as
// wrong data ends the same way, so each of these asks the machine code.
#pragma once

#include "unwind/walk.h"

// Whether the newest frame is in a program's entry code, or in that of a thread made by clone.
bool roots_hold_frame(const Walk *walk);
// Whether `rule` is sure to have found the place of the return address, so that the lack of one
// there may mark the start of a coroutine.
bool roots_confirm_cfa(const Walk *walk, CompactRule rule, uint64_t cfa);
