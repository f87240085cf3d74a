// A unit's functions and the calls inlined in them. Only functions that are asked for are read.
#pragma once

#include "symbols/dwarf/unit.h"
#include "symbols/inline_chain.h"

// Appends the calls at the address, innermost first: all but the first with their file and line.
// Appends nothing if no function is there.
void scopes_find(Unit *unit, uint64_t address, InlineChain *chain);
