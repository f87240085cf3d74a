// A unit's line table: its source files, and the line of each address.
#pragma once

#include "symbols/dwarf/unit.h"
#include "symbols/name_source.h"

// The path of the file with this number, or null.
const char *lines_file(Unit *unit, uint64_t number);
// Sets the call's place, unless the table has no row for the address.
void lines_find(Unit *unit, uint64_t address, NamedCall *call);
