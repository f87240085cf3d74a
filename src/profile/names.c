#include "profile/names.h"

#include <inttypes.h>
#include <limits.h>

#include "base/file.h"

typedef struct {
    const Names *names;
    const Function *function;
} WantedFunction;

void names_init(Names *names) {
    *names = (Names){.functions_indexed = 1};
    VECTOR_EXTEND_TO(&names->functions, 1);
    VECTOR_EXTEND_TO(&names->of_frame, 1);
    VECTOR_RESERVE(&names->calls, 1);
}

void names_deinit(Names *names) {
    strings_deinit(&names->text);
    VECTOR_FREE(&names->functions);
    VECTOR_FREE(&names->calls);
    VECTOR_FREE(&names->of_frame);
    VECTOR_FREE(&names->origin_of_module);
    VECTOR_FREE(&names->turns);
    VECTOR_FREE(&names->first_function_of_text);
    map_deinit(&names->later_functions);
}

static bool function_matches(const void *context, uint64_t id) {
    const WantedFunction *wanted = context;
    const Function *known = &wanted->names->functions.items[id];
    return known->name == wanted->function->name && known->module == wanted->function->module &&
           known->file == wanted->function->file;
}

// The equal function that is indexed already, or else `id`, which now is. Most names have only one
// function, which then needs no hashing.
static uint32_t index_function(Names *names, const Function *function, uint32_t id) {
    WantedFunction wanted = {names, function};
    VECTOR_EXTEND_TO(&names->first_function_of_text, (size_t)function->name + 1);
    uint32_t *first = &names->first_function_of_text.items[function->name];
    if (!*first)
        return *first = id;
    if (function_matches(&wanted, *first))
        return *first;
    uint64_t hash = hash_pair(pair_key(function->name, function->module), function->file);
    uint64_t *later = map_at_hashed(&names->later_functions, hash, function_matches, &wanted);
    return (uint32_t)(*later = *later ?: id);
}

uint32_t names_intern_function(Names *names, Function function) {
    for (size_t *next = &names->functions_indexed; *next < names->functions.count; ++*next)
        index_function(names, &names->functions.items[*next], (uint32_t)*next);
    VECTOR_RESERVE(&names->functions, 1);
    uint32_t id = index_function(names, &function, (uint32_t)names->functions.count);
    if (id == names->functions.count)
        names->functions_indexed = VECTOR_PUSH(&names->functions, function) + 1;
    return id;
}

uint32_t names_intern_nameless(Names *names, uint32_t module, const char *path, uint64_t start) {
    char name[NAME_MAX + 32];
    snprintf(name, sizeof name, "%.*s+0x%" PRIx64, NAME_MAX,
             *path ? path_base_name(path) : "[unknown]", start);
    return names_intern_function(
        names,
        (Function){.name = strings_intern(&names->text, name), .module = module, .nameless = true});
}

void names_set_frame(Names *names, uint32_t frame, const Call *calls, size_t count) {
    if (count > MAX_INLINE_DEPTH) {
        calls += count - MAX_INLINE_DEPTH;
        count = MAX_INLINE_DEPTH;
    }
    VECTOR_EXTEND_TO(&names->of_frame, (size_t)frame + 1);
    names->of_frame.items[frame] = (CallRange){(uint32_t)names->calls.count, (uint32_t)count};
    for (size_t index = 0; index < count; index++)
        VECTOR_PUSH(&names->calls, calls[index]);
}

void names_set_origin(Names *names, uint32_t module, const char *origin) {
    VECTOR_EXTEND_TO(&names->origin_of_module, (size_t)module + 1);
    names->origin_of_module.items[module] = strings_intern(&names->text, origin);
}
