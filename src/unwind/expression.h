// DWARF expressions, as far as CFI may use them.
#pragma once

#include "unwind/rule.h"

// `first` is on the stack to begin with, unless it is null.
StepOutcome expression_evaluate(Bytes operations, const Registers *registers, StackReader *memory,
                                const uint64_t *first, uint64_t *result);
