// Names, lines and inlined calls from the table that the Go runtime keeps for its own tracebacks.
#pragma once

#include "object/object.h"
#include "symbols/inline_chain.h"
#include "unwind/go_table.h"

// Fills an empty chain, or leaves it so if the address is in no Go function.
void go_names_find(const GoTable *table, const Object *object, uint64_t address,
                   InlineChain *chain);
