// Split DWARF, which leaves a skeleton in the binary and the entries in a .dwo or .dwp file.
#pragma once

#include "symbols/dwarf/unit.h"

// The unit that has the entries. That is `unit` itself if it is not split or the file is missing.
Unit *split_unit_of(Unit *unit);
