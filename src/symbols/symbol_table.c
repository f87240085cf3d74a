#include "symbols/symbol_table.h"

#include "base/text.h"
#include "symbols/demangle.h"

enum { VERSION_IS_HIDDEN = 0x8000, MAX_ALIASES = 256 };

typedef struct {
    const char *name;
    size_t length;      // of its stem
    unsigned obscurity; // the lowest wins
} Alias;

static const Section *code_section_of(const Object *object, const Elf64_Sym *row) {
    if (row->st_shndx >= object->sections.count)
        return nullptr;
    const Section *section = &object->sections.items[row->st_shndx];
    return section->flags & SHF_EXECINSTR ? section : nullptr;
}

// Assemblers leave local labels, and on Arm the marks $x and $d.
static bool is_function_label(const char *name) {
    return *name && *name != '$' && *name != '.';
}

bool symbol_table_add(SymbolTable *table, const Object *object, uint32_t type) {
    ElfSymbols symbols = elf_symbols_of(object, type);
    if (symbols.count < 2)
        return false;
    size_t number = table->table_count++;
    table->tables[number] = symbols;
    VECTOR_RESERVE(&table->sized, symbols.count);
    for (size_t index = 1; index < symbols.count; index++) {
        Elf64_Sym row = elf_symbol_at(&symbols, index);
        unsigned kind = ELF64_ST_TYPE(row.st_info);
        bool is_function = kind == STT_FUNC || kind == STT_GNU_IFUNC;
        if (row.st_shndx == SHN_UNDEF || (!is_function && kind != STT_NOTYPE))
            continue;
        const Section *code = code_section_of(object, &row);
        size_t value = index * MAX_SYMBOL_TABLES + number;
        table->has_locals |= is_function && ELF64_ST_BIND(row.st_info) == STB_LOCAL;
        if (row.st_size && (is_function || code))
            range_index_add(&table->sized, row.st_value, row.st_value + row.st_size, value);
        else if (code && is_function_label(elf_symbol_name(&symbols, &row)))
            range_index_add(&table->unsized, row.st_value, code->address + code->size, value);
    }
    return true;
}

void symbol_table_sort(SymbolTable *table) {
    range_index_sort(&table->sized);
    range_index_sort(&table->unsized);
}

void symbol_table_deinit(SymbolTable *table) {
    VECTOR_FREE(&table->sized);
    VECTOR_FREE(&table->unsized);
}

// An old version, such as cfree@GLIBC_2.2.5, is kept only for old binaries.
static bool is_outdated(const ElfSymbols *symbols, size_t index, const char *name) {
    Cursor versions = cursor_over(symbols->versions);
    cursor_seek(&versions, 2 * index);
    const char *version = strchr(name, '@');
    return version ? version[1] != '@' : cursor_u16(&versions) & VERSION_IS_HIDDEN;
}

// libc's other names for memcmp, strchr, strrchr and _exit would win by length or order.
static bool is_rare_spelling(const char *name) {
    static const char *const rare[] = {"bcmp", "index", "rindex", "_Exit"};
    for (size_t index = 0; index < COUNT_OF(rare); index++) {
        if (strcmp(name, rare[index]) == 0)
            return true;
    }
    return false;
}

static Alias alias_of(const SymbolTable *table, const Range *range) {
    const ElfSymbols *symbols = &table->tables[range->value % MAX_SYMBOL_TABLES];
    size_t index = range->value / MAX_SYMBOL_TABLES;
    Elf64_Sym row = elf_symbol_at(symbols, index);
    const char *name = elf_symbol_name(symbols, &row);
    // The vdso's clock_gettime is called by libc's, and should not look like recursion.
    if (text_starts_with(name, "__vdso_"))
        return (Alias){name, symbol_stem_length(name), 0};
    size_t underscores = symbol_is_mangled(name) ? 0 : strspn(name, "_");
    // From the weightiest reason against a name to the lightest.
    const bool against[] = {!*name,
                            ELF64_ST_TYPE(row.st_info) == STT_NOTYPE,
                            ELF64_ST_BIND(row.st_info) == STB_LOCAL,
                            is_outdated(symbols, index, name),
                            underscores > 1,
                            underscores > 0,
                            is_rare_spelling(name)};
    unsigned obscurity = 1;
    for (size_t reason = 0; reason < COUNT_OF(against); reason++)
        obscurity = 2 * obscurity + against[reason];
    return (Alias){name, symbol_stem_length(name), obscurity};
}

static bool is_better(const Alias *a, const Alias *b) {
    if (a->obscurity != b->obscurity)
        return a->obscurity < b->obscurity;
    return a->length != b->length ? a->length < b->length : strcmp(a->name, b->name) < 0;
}

// Names such as open64 and __libc_open are only other spellings of open.
static bool is_other_spelling(const Alias *alias, const Alias *best) {
    size_t underscores = MIN(strspn(best->name, "_"), best->length);
    return memmem(alias->name, alias->length, best->name + underscores, best->length - underscores);
}

static Symbol choose_name(const SymbolTable *table, const RangeIndex *index, const Range *last,
                          uint64_t address) {
    Symbol symbol = {.start = last->start, .is_sized = index == &table->sized};
    if (last == index->items || last[-1].start != last->start) {
        const ElfSymbols *symbols = &table->tables[last->value % MAX_SYMBOL_TABLES];
        Elf64_Sym row = elf_symbol_at(symbols, last->value / MAX_SYMBOL_TABLES);
        const char *name = elf_symbol_name(symbols, &row);
        symbol.name = *name ? name : nullptr;
        return symbol;
    }
    Alias aliases[MAX_ALIASES];
    aliases[0] = alias_of(table, last);
    size_t count = 1;
    const Alias *best = aliases;
    for (const Range *range = range_index_next(index, last, address);
         range && range->start == last->start && count < MAX_ALIASES;
         range = range_index_next(index, range, address)) {
        aliases[count] = alias_of(table, range);
        if (is_better(&aliases[count], best))
            best = &aliases[count];
        count++;
    }
    symbol.name = *best->name ? best->name : nullptr;
    for (const Alias *alias = aliases; alias < aliases + count && !symbol.twin; alias++) {
        if (alias != best && alias->obscurity == best->obscurity && !is_other_spelling(alias, best))
            symbol.twin = alias->name;
    }
    return symbol;
}

Symbol symbol_table_find(const SymbolTable *table, uint64_t address) {
    const Range *range = range_index_find(&table->sized, address);
    if (range)
        return choose_name(table, &table->sized, range, address);
    // A label reaches no further than the next function.
    range = range_index_find(&table->unsized, address);
    size_t before = COUNT_AT_MOST(table->sized.items, table->sized.count, start, address);
    if (!range || (before && table->sized.items[before - 1].start >= range->start))
        return (Symbol){};
    return choose_name(table, &table->unsized, range, address);
}

void symbol_table_expect(const SymbolTable *table, const Range *addresses, size_t count) {
    const Range *found[SYMBOLS_EXPECTED];
    size_t known = 0;
    for (size_t at = 0; at < MIN(count, SYMBOLS_EXPECTED); at++) {
        const Range *range = range_index_find(&table->sized, addresses[at].start);
        if (range && (!known || range != found[known - 1]))
            found[known++] = range;
    }
    // Nothing here waits for the turn before, so the cache misses overlap.
    for (size_t at = 0; at < known; at++) {
        const ElfSymbols *symbols = &table->tables[found[at]->value % MAX_SYMBOL_TABLES];
        uint32_t name = elf_symbol_at(symbols, found[at]->value / MAX_SYMBOL_TABLES).st_name;
        prefetch(bytes_slice(symbols->names, name, 1).data);
        prefetch(bytes_slice(symbols->names, name + 64, 1).data);
    }
}
