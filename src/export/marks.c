#include "export/marks.h"

const char *marked_function_name(const Profile *profile, uint32_t function) {
    size_t count = profile->names.functions.count;
    return function < count ? names_function(&profile->names, function)
                            : mark_name(function - count);
}

const Module *marked_function_module(const Profile *profile, uint32_t function) {
    const Names *names = &profile->names;
    bool is_mark = function >= names->functions.count;
    return &profile->modules.items[is_mark ? 0 : names->functions.items[function].module];
}

void marked_functions_of(const Profile *profile, const Paths *paths, const Sample *sample,
                         size_t limit, U32Vector *functions) {
    functions->count = 0;
    for (uint32_t path = paths->of_stack[sample->stack]; path && functions->count <= limit;
         path = paths->nodes.items[path].caller)
        VECTOR_PUSH(functions, paths->nodes.items[path].function);
    if (mark_of(sample))
        VECTOR_PUSH(functions, mark_function(profile, mark_of(sample)));
    if (functions->count > limit) {
        functions->count = limit;
        VECTOR_LAST(functions) = mark_function(profile, MARK_TRUNCATED);
    }
}
