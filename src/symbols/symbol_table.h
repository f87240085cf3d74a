// The functions that a binary's symbol tables name, by address.
#pragma once

#include "symbols/elf_symbol.h"
#include "symbols/range_index.h"

enum { MAX_SYMBOL_TABLES = 2, SYMBOLS_EXPECTED = 64 };

// A zeroed table is empty. The objects that were added must outlive it.
typedef struct {
    ElfSymbols tables[MAX_SYMBOL_TABLES];
    size_t table_count;
    bool has_locals; // so every function can be expected to have a symbol
    RangeIndex sized, unsized;
} SymbolTable;

typedef struct {
    const char *name; // null if there is none
    const char *twin; // of another function that has the same code, or null
    uint64_t start;
    bool is_sized; // if not, this is merely the nearest label before the address
} Symbol;

// Returns whether the object has such a table. Call symbol_table_sort after the last one.
bool symbol_table_add(SymbolTable *table, const Object *object, uint32_t type);
void symbol_table_sort(SymbolTable *table);
void symbol_table_deinit(SymbolTable *table);

// Of several names for one function, gives the one that its callers know.
Symbol symbol_table_find(const SymbolTable *table, uint64_t address);
// A hint that the first SYMBOLS_EXPECTED of these will be looked up next.
void symbol_table_expect(const SymbolTable *table, const Range *addresses, size_t count);
