#include <elf.h>

#include "symbols/elf_names.h"

static void read_chain(void *total, [[maybe_unused]] size_t query, const NamedCall *chain,
                       size_t depth) {
    for (const NamedCall *call = chain; call < chain + depth; call++)
        *(size_t *)total += strlen(call->name ?: "") + strlen(call->file ?: "");
}

static Error *name_all(void *object) {
    SCOPED(finder_release_scoped) Finder *finder = nullptr;
    TRY(finder_create(&(FinderOptions){}, &finder));
    SCOPED_VECTOR VECTOR(NameQuery) queries = {};
    VECTOR_FOR_EACH(section, &((Object *)object)->sections) {
        for (uint64_t step = 0; section->flags & SHF_EXECINSTR && step < 32; step++)
            VECTOR_PUSH(&queries, (NameQuery){section->address + section->size / 32 * step});
    }
    SCOPED(name_source_release_scoped) NameSource *names = elf_names_create(object, finder);
    size_t total = 0;
    names->ops->resolve(names, queries.items, queries.count, read_chain, &total);
    names->ops->origin(names);
    return nullptr;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    SCOPED(object_release_scoped) Object *object = nullptr;
    error_free(object_from_bytes((Bytes){data, size}, "/nonexistent/fuzzed", &object));
    if (object)
        error_free(memory_guard(name_all, object));
    return 0;
}
