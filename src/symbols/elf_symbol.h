// The rows of an ELF symbol table of either class, read where they lie.
#pragma once

#include <elf.h>

#include "base/cursor.h"
#include "object/object.h"

typedef struct {
    const Object *object;
    Bytes rows, names;
    Bytes versions; // of a dynamic table
    size_t count;
} ElfSymbols;

// The table of type SHT_SYMTAB or SHT_DYNSYM; without rows if there is none.
ElfSymbols elf_symbols_of(const Object *object, uint32_t type);

// Zeros past the table's end.
static inline Elf64_Sym elf_symbol_at(const ElfSymbols *table, size_t index) {
    Elf64_Sym row = {};
    if (index >= table->count)
        return row;
    if (table->object->is_64_bit) {
        memcpy(&row, table->rows.data + index * sizeof row, sizeof row);
        return row;
    }
    Elf32_Sym small;
    memcpy(&small, table->rows.data + index * sizeof small, sizeof small);
    return (Elf64_Sym){small.st_name,  small.st_info,  small.st_other,
                       small.st_shndx, small.st_value, small.st_size};
}

static inline const char *elf_symbol_name(const ElfSymbols *table, const Elf64_Sym *row) {
    Cursor cursor = cursor_over(table->names);
    cursor_seek(&cursor, row->st_name);
    return cursor_string(&cursor);
}
