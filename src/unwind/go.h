// Go's frames, from the sizes in its own table. Its DWARF is often stripped, and marks no roots.
#pragma once

#include "unwind/walk.h"

bool go_covers(const UnwindTables *tables, uint64_t address);
// The rule at an address that Go's table covers. False in a function that switches stacks.
bool go_rule_at(const UnwindTables *tables, uint64_t address, FullRule *rule);
// The step out of such a function.
StackEnd go_step_across_stacks(Walk *walk);
