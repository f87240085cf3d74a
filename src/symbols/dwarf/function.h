// What a function is called and where it is declared, which may be spread over several entries.
#pragma once

#include "symbols/dwarf/unit.h"

// Strings are null where unknown.
typedef struct {
    const char *name, *linkage_name, *file;
    uint32_t line;
} DwarfFunction;

// For the entry of a function or an inlined call. It lasts as long as the context.
const DwarfFunction *function_describe(Unit *unit, uint64_t offset);
