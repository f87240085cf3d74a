// CFI is false in a few well-known kinds of code. There it is put right, or made to fail.
#pragma once

#include "unwind/fde.h"
#include "unwind/rule.h"

// As cfi_rule_at. A frame that has no caller any more gets a rule that ends the stack as broken.
bool repair_rule_at(const UnwindTables *tables, const Fde *fde, uint64_t address, FullRule *rule);
