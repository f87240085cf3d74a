// The interpreter of call frame instructions.
#pragma once

#include "unwind/fde.h"
#include "unwind/rule.h"

// The rule at an address that the FDE covers. False if the instructions are nonsense.
bool cfi_rule_at(const Fde *fde, uint64_t address, FullRule *rule);
