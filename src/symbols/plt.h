// The stubs through which a binary calls into others. They have no symbols of their own.
#pragma once

#include "base/map.h"
#include "symbols/symbol_table.h"

// The code that all stubs share for lazy binding has no name but that of its section.
#define PLT_HEADER ".plt"

// Zeroed, it is ready.
typedef struct {
    ElfSymbols symbols;
    uint64_t start, end; // of all the stubs
    Map relocations;     // by the address of the slot that they fill
    unsigned indexed_tables;
} Plt;

void plt_deinit(Plt *plt);

// Returns whether the address is among the stubs. `stub->name` is the symbol of the function that
// is called, PLT_HEADER in the code that they share, or null if it is unknown. `own` names the
// binary's own functions.
bool plt_find(Plt *plt, const Object *object, const SymbolTable *own, uint64_t address,
              Symbol *stub);
