#include "symbols/elf_names.h"

#include "object/go_binary.h"
#include "object/section.h"
#include "object/unwind_data.h"
#include "symbols/demangle.h"
#include "symbols/dwarf/dwarf.h"
#include "symbols/go_names.h"
#include "symbols/origin.h"
#include "symbols/plt.h"

enum { TWIN_LIST_ROOM = 400 };

typedef struct {
    NameSource source;
    Object *object;
    Finder *finder;
    bool loaded;

    Object *debug_file, *mini_debug_info;
    const Object *symbols_from; // null if there are only the exported ones
    SymbolTable symbols;
    Plt plt;
    GoTable go;
    DwarfReader *dwarf;
    UnwindData *unwind_data;
    uint64_t fde_start, fde_end; // the last one found

    Map demangled; // by the address of the symbol's text
    Arena texts;
    bool has_unlisted_twins;
    Buffer twins, origin;
} ElfNames;

static void load_symbols(ElfNames *names) {
    SymbolTable *table = &names->symbols;
    if (names->debug_file && symbol_table_add(table, names->debug_file, SHT_SYMTAB))
        names->symbols_from = names->debug_file;
    else if (symbol_table_add(table, names->object, SHT_SYMTAB))
        names->symbols_from = names->object;
    else if ((names->mini_debug_info = section_mini_debug_info(names->object)) &&
             symbol_table_add(table, names->mini_debug_info, SHT_SYMTAB))
        names->symbols_from = names->mini_debug_info;
    // MiniDebugInfo leaves out what is exported, and a partly stripped table may.
    if (names->mini_debug_info || !table->has_locals)
        symbol_table_add(table, names->object, SHT_DYNSYM);
    symbol_table_sort(table);
}

static void load(ElfNames *names) {
    if (names->loaded)
        return;
    names->loaded = true;
    if (!section_exists(names->object, ".debug_info"))
        names->debug_file = finder_find_debug_file(names->finder, names->object, true);
    load_symbols(names);
    if (!object_go_table(names->object, &names->go))
        names->go = (GoTable){};
}

static Object *file_with_dwarf(const ElfNames *names) {
    Object *file = names->debug_file ?: names->object;
    return section_exists(file, ".debug_info") ? file : nullptr;
}

static void note_twin(ElfNames *names, const char *name, const char *symbol) {
    const char *twin = demangle(&names->texts, symbol);
    if (strcmp(name, twin) == 0)
        return;
    names->has_unlisted_twins = names->twins.count > TWIN_LIST_ROOM;
    if (names->has_unlisted_twins)
        return;
    buffer_text(&names->twins, names->twins.count ? ", " : "");
    buffer_text(&names->twins, arena_printf(&names->texts, "%.200s = %.200s", name, twin));
}

static void apply_symbol(ElfNames *names, const Symbol *symbol, NamedCall *call) {
    const char *name = map_get_pointer(&names->demangled, (uintptr_t)symbol->name);
    if (!name) {
        name = demangle(&names->texts, symbol->name);
        map_put_pointer(&names->demangled, (uintptr_t)symbol->name, name);
        if (symbol->twin && !names->has_unlisted_twins)
            note_twin(names, name, symbol->twin);
    }
    call->name = name;
    call->linkage_name = name == symbol->name ? nullptr : symbol->name;
    call->start = symbol->start;
}

static bool find_fde_start(ElfNames *names, uint64_t address, uint64_t *start) {
    if (!names->unwind_data)
        names->unwind_data = unwind_data_create(names->object, names->finder, 1);
    bool found =
        (address >= names->fde_start && address < names->fde_end) ||
        unwind_data_function(names->unwind_data, address, &names->fde_start, &names->fde_end);
    *start = found ? names->fde_start : address;
    return found;
}

// A vdso's exported function is often only a jump to its nameless body.
static Symbol find_jump_to(const ElfNames *names, uint64_t body) {
    enum { JUMP = 0xe9, JUMP_SIZE = 5, ENDBR_SIZE = 4 };
    if (strcmp(names->object->path, VDSO_PATH) != 0 || names->object->arch == ARCH_AARCH64)
        return (Symbol){};
    VECTOR_FOR_EACH(function, &names->symbols.sized) {
        Cursor code = cursor_over(object_bytes_at(names->object, function->end - JUMP_SIZE));
        if (function->end - function->start <= ENDBR_SIZE + JUMP_SIZE && cursor_u8(&code) == JUMP &&
            function->end + (int32_t)cursor_u32(&code) == body)
            return symbol_table_find(&names->symbols, function->start);
    }
    return (Symbol){};
}

// The symbol's name wins over DWARF's, as it is the one that callers know: malloc, not
// __libc_malloc. A label with no size counts only if no other function can lie in between.
static void name_function(ElfNames *names, uint64_t address, NamedCall *call) {
    Symbol symbol = symbol_table_find(&names->symbols, address);
    if (!symbol.name || !symbol.is_sized) {
        if (call->name)
            return;
        bool has_fde = find_fde_start(names, address, &call->start);
        if (call->start > symbol.start && (has_fde || !names->symbols.has_locals))
            symbol.name = nullptr;
        if (!symbol.name)
            symbol = find_jump_to(names, call->start);
    }
    if (symbol.name)
        apply_symbol(names, &symbol, call);
}

// What needs no DWARF: Go's functions, and stubs.
static void find_directly(ElfNames *names, uint64_t address, Arena *texts, InlineChain *chain) {
    if (names->go.function_count)
        go_names_find(&names->go, names->object, address, chain);
    Symbol stub;
    if (chain->count || !plt_find(&names->plt, names->object, &names->symbols, address, &stub))
        return;
    const char *name = stub.name;
    if (name && strcmp(name, PLT_HEADER) != 0)
        name = arena_printf(texts, "%s@plt", demangle(texts, name));
    VECTOR_PUSH(chain, (NamedCall){name, .start = stub.start});
}

// An inlined call whose name is lost would be a frame that says nothing.
static void drop_nameless_calls(InlineChain *chain) {
    size_t kept = 0;
    for (size_t index = 0; index < chain->count; index++) {
        if (chain->items[index].name || index + 1 == chain->count)
            chain->items[kept++] = chain->items[index];
    }
    chain->count = kept;
}

static void resolve(NameSource *source, const NameQuery *queries, size_t count,
                    NameCallback *callback, void *context) {
    ElfNames *names = CONTAINER_OF(source, ElfNames, source);
    if (!object_is_intact(names->object)) {
        for (size_t index = 0; index < count; index++)
            callback(context, index, &(NamedCall){.start = queries[index].address}, 1);
        return;
    }
    load(names);
    SCOPED(arena_deinit) Arena texts = {};
    SCOPED_VECTOR InlineChain chain = {};
    SCOPED_VECTOR RangeIndex rest = {};
    for (size_t index = 0; index < count; index++, chain.count = 0) {
        uint64_t address = queries[index].address;
        find_directly(names, address, &texts, &chain);
        drop_nameless_calls(&chain);
        if (chain.count)
            callback(context, index, chain.items, chain.count);
        else
            VECTOR_PUSH(&rest, (Range){address, address, (uint32_t)index});
    }

    // In order of address, each look-up finds its tables in the CPU's cache.
    range_index_sort(&rest);
    if (rest.count && !names->dwarf && file_with_dwarf(names))
        names->dwarf = dwarf_reader_create(names->object, file_with_dwarf(names), names->finder);
    if (names->dwarf)
        dwarf_reader_expect(names->dwarf, &rest);
    VECTOR_FOR_EACH(query, &rest) {
        size_t done = (size_t)(query - rest.items);
        if (done % SYMBOLS_EXPECTED == 0)
            symbol_table_expect(&names->symbols, query, rest.count - done);
        chain.count = 0;
        if (names->dwarf)
            dwarf_reader_find(names->dwarf, query->start, &chain);
        VECTOR_EXTEND_TO(&chain, 1);
        name_function(names, query->start, &VECTOR_LAST(&chain));
        drop_nameless_calls(&chain);
        callback(context, query->value, chain.items, chain.count);
    }
}

static void describe_sources(const ElfNames *names, Buffer *text) {
    const char *cure = names->object->build_id.size
                           ? "install its debug package, or try --debug-dir or --debuginfod"
                           : "it has no build id to find debug data by, so link it with "
                             "-Wl,--build-id or leave it unstripped, and record again";
    const char *place = names->debug_file ? names->debug_file->path : "the file itself";
    if (names->go.function_count)
        origin_add(text, "symbols and lines from Go's table");
    else if (file_with_dwarf(names))
        origin_add(text, "symbols and lines from %s", place);
    else if (names->symbols_from)
        origin_add(text, "symbols from %s; no lines, as there is no debug data",
                   names->symbols_from == names->mini_debug_info ? "its MiniDebugInfo" : place);
    else if (names->symbols.sized.count)
        origin_add(text, "exported symbols only, as it is stripped%s%s",
                   *names->object->path == '[' ? "" : "; ",
                   *names->object->path == '[' ? "" : cure);
    else
        origin_add(text, "no names, as it is stripped; %s", cure);
}

static const char *origin(NameSource *source) {
    ElfNames *names = CONTAINER_OF(source, ElfNames, source);
    if (!object_is_intact(names->object))
        return "names are missing, as the file was overwritten; put the old one in a --sysroot";
    load(names);
    Buffer *text = &names->origin;
    text->count = 0;
    describe_sources(names, text);
    if (!file_with_dwarf(names) && finder_gave_up_downloading(names->finder))
        origin_add(text, "the debuginfod server took too long; allow more with DEBUGINFOD_MAXTIME");
    if (names->dwarf)
        dwarf_reader_report(names->dwarf, text);
    if (names->twins.count)
        origin_add(text, "same code under several names: %s%s", buffer_as_string(&names->twins),
                   names->has_unlisted_twins ? ", and more" : "");
    return buffer_as_string(text);
}

static void destroy(NameSource *source) {
    ElfNames *names = CONTAINER_OF(source, ElfNames, source);
    dwarf_reader_destroy(names->dwarf);
    unwind_data_destroy(names->unwind_data);
    plt_deinit(&names->plt);
    symbol_table_deinit(&names->symbols);
    map_deinit(&names->demangled);
    arena_deinit(&names->texts);
    VECTOR_FREE(&names->twins);
    VECTOR_FREE(&names->origin);
    object_release(names->mini_debug_info);
    object_release(names->debug_file);
    object_release(names->object);
    finder_release(names->finder);
    free(names);
}

NameSource *elf_names_create(Object *object, Finder *finder) {
    static const NameSourceOps ops = {resolve, origin, destroy};
    ElfNames *names = NEW(ElfNames);
    *names = (ElfNames){{&ops, 1}, object_retain(object), finder_retain(finder)};
    return &names->source;
}
