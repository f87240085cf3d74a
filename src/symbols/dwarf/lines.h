// A unit's line table: its source files, and the line of each address.
#pragma once

#include "symbols/dwarf/unit.h"

// The path of the file with this number, or NULL.
const char *lines_file(Unit *unit, uint64_t number);
// Leaves `*file` and `*line` alone if the table has no row for the address.
void lines_find(Unit *unit, uint64_t address, const char **file, uint32_t *line);
