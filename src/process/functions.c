#include "process/functions.h"

#include "process/binary.h"
#include "process/procfs.h"
#include "symbols/demangle.h"
#include "symbols/symbol_table.h"

static void visit_mapping(const ProcMapping *mapping, const Object *object, const Object *debug,
                          FunctionVisitor *visit) {
    MapEvent map = map_event_of(mapping);
    uint64_t bias = mapping_bias(object, &map, 0);
    SCOPED(symbol_table_deinit) SymbolTable table = {};
    if (!symbol_table_add(&table, object, SHT_SYMTAB) &&
        !(debug && symbol_table_add(&table, debug, SHT_SYMTAB)))
        symbol_table_add(&table, object, SHT_DYNSYM);
    symbol_table_sort(&table);

    SCOPED(arena_deinit) Arena names = {};
    uint64_t previous = 0;
    VECTOR_FOR_EACH(range, &table.sized) {
        uint64_t address = range->start + bias;
        const char *name = symbol_table_find(&table, range->start).name;
        if (name && address != previous && address >= mapping->start && address < mapping->end)
            visit(address, range->end - range->start, demangle(&names, name));
        previous = address;
    }
}

Error *process_visit_functions(pid_t pid, Finder *finder, FunctionVisitor *visit) {
    SCOPED(proc_maps_deinit) ProcMaps maps = {};
    TRY(procfs_read_maps(pid, &maps));
    SCOPED(root_release_scoped) Root *root = nullptr;
    TRY(root_of_process(procfs_living_thread(pid), &root));
    VECTOR_FOR_EACH(mapping, &maps.mappings) {
        SCOPED(object_release_scoped) Object *object = nullptr;
        if (mapping->executable && mapping->inode)
            error_free(object_open(root, mapping->path, &object));
        if (!object)
            continue;
        SCOPED(object_release_scoped) Object *debug = finder_find_debug_file(finder, object, false);
        visit_mapping(mapping, object, debug, visit);
    }
    return nullptr;
}
