#include "symbols/elf_names.h"

#include "symbols/demangle.h"
#include "symbols/symbol_table.h"

typedef struct {
    NameSource source;
    Object *object, *debug_file;
    Finder *finder;
    bool loaded;
    SymbolTable symbols;
} ElfNames;

static void resolve(NameSource *source, const NameQuery *queries, size_t count,
                    NameCallback *callback, void *context) {
    ElfNames *names = CONTAINER_OF(source, ElfNames, source);
    if (!names->loaded) {
        names->loaded = true;
        names->debug_file = finder_find_debug_file(names->finder, names->object, true);
        if (!symbol_table_add(&names->symbols, names->debug_file ?: names->object, SHT_SYMTAB))
            symbol_table_add(&names->symbols, names->object, SHT_DYNSYM);
        symbol_table_sort(&names->symbols);
    }
    SCOPED(arena_deinit) Arena texts = {0};
    for (size_t index = 0; index < count; index++) {
        Symbol symbol = symbol_table_find(&names->symbols, queries[index].address);
        NamedCall call = {.start = queries[index].address};
        if (symbol.name && symbol.is_sized)
            call = (NamedCall){demangle(&texts, symbol.name), .start = symbol.start};
        callback(context, index, &call, 1);
    }
}

static const char *origin(NameSource *source) {
    return CONTAINER_OF(source, ElfNames, source)->symbols.table_count ? "symbols" : "no symbols";
}

static void destroy(NameSource *source) {
    ElfNames *names = CONTAINER_OF(source, ElfNames, source);
    symbol_table_deinit(&names->symbols);
    object_release(names->debug_file);
    object_release(names->object);
    finder_release(names->finder);
    free(names);
}

NameSource *elf_names_create(Object *object, Finder *finder) {
    static const NameSourceOps ops = {resolve, origin, destroy};
    ElfNames *names = NEW(ElfNames);
    *names = (ElfNames){{&ops, 1}, object_retain(object), .finder = finder_retain(finder)};
    return &names->source;
}
