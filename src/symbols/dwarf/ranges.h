// The addresses that an entry covers.
#pragma once

#include "symbols/dwarf/unit.h"

// Adds them to `index` under `value`, leaving out those of code that the linker discarded.
void ranges_add_entry(const Unit *unit, const Entry *entry, RangeIndex *index, size_t value);
