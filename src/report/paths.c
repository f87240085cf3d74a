#include "report/paths.h"

#include "symbols/kernel_names.h"

// A path's first callee stays out of the map, since most have no other.
typedef struct {
    U32Vector first_callee;
    Map others;
} Index;

static void index_deinit(Index *index) {
    VECTOR_FREE(&index->first_callee);
    map_deinit(&index->others);
}

static uint32_t add_path(Paths *paths, Index *index, uint32_t caller, uint32_t function) {
    VECTOR_PUSH(&index->first_callee, 0);
    return (uint32_t)VECTOR_PUSH(&paths->nodes, (PathNode){caller, function, true});
}

static uint32_t extend(Paths *paths, Index *index, uint32_t caller, uint32_t function) {
    uint32_t first = index->first_callee.items[caller];
    if (!first) {
        first = add_path(paths, index, caller, function);
        index->first_callee.items[caller] = first;
    }
    if (paths->nodes.items[first].function == function)
        return first;
    uint64_t *id = map_at(&index->others, pair_key(caller, function));
    if (!*id)
        *id = add_path(paths, index, caller, function);
    return (uint32_t)*id;
}

static bool is_nameless_kernel(const Profile *profile, uint32_t stack) {
    size_t depth;
    const Call *calls = profile_calls(profile, profile->stacks.items[stack].frame, &depth);
    return depth == 1 &&
           strcmp(names_function(&profile->names, calls->function), NAMELESS_KERNEL) == 0;
}

bool stack_repeats_nameless_kernel(const Profile *profile, uint32_t stack) {
    uint32_t caller = profile->stacks.items[stack].caller;
    return caller && is_nameless_kernel(profile, stack) && is_nameless_kernel(profile, caller);
}

static uint64_t saturating_add(uint64_t a, uint64_t b) {
    return a + MIN(b, UINT64_MAX - a);
}

// By function: no less than the weight of the samples that hold it. Recursion counts many times.
static uint64_t *bound_weights(const Profile *profile) {
    uint64_t *of_function = NEW_ARRAY(uint64_t, profile->names.functions.count);
    SCOPED_FREE uint64_t *of_frame = NEW_ARRAY(uint64_t, profile->frames.count);
    SCOPED_FREE uint64_t *of_stack = NEW_ARRAY(uint64_t, profile->stacks.count);
    VECTOR_FOR_EACH(sample, &profile->samples)
        of_stack[sample->stack] += sample->weight;
    for (size_t stack = profile->stacks.count; --stack;) {
        StackNode node = profile->stacks.items[stack];
        of_stack[node.caller] += of_stack[stack];
        of_frame[node.frame] = saturating_add(of_frame[node.frame], of_stack[stack]);
    }
    for (uint32_t frame = 1; frame < profile->frames.count; frame++) {
        size_t depth;
        for (const Call *call = profile_calls(profile, frame, &depth); depth--; call++)
            of_function[call->function] =
                saturating_add(of_function[call->function], of_frame[frame]);
    }
    return of_function;
}

void paths_init(Paths *paths, const Profile *profile) {
    paths_init_pruned(paths, profile, 0);
}

void paths_init_pruned(Paths *paths, const Profile *profile, uint64_t least) {
    SCOPED_FREE uint64_t *bounds = least > 1 ? bound_weights(profile) : nullptr;
    *paths = (Paths){.of_stack = NEW_ARRAY(uint32_t, profile->stacks.count)};
    SCOPED(index_deinit) Index index = {};
    VECTOR_RESERVE(&paths->nodes, profile->stacks.count);
    VECTOR_RESERVE(&index.first_callee, profile->stacks.count);
    VECTOR_EXTEND_TO(&paths->nodes, 1);
    VECTOR_EXTEND_TO(&index.first_callee, 1);
    for (size_t stack = 1; stack < profile->stacks.count; stack++) {
        StackNode node = profile->stacks.items[stack];
        uint32_t path = paths->of_stack[stack] = paths->of_stack[node.caller];
        if (paths->nodes.items[path].is_light)
            continue;
        size_t depth;
        const Call *calls = profile_calls(profile, node.frame, &depth);
        if (depth == 1 && calls->function == paths->nodes.items[path].function &&
            stack_repeats_nameless_kernel(profile, stack))
            continue;
        for (size_t level = depth; level-- > 0 && !paths->nodes.items[path].is_light;) {
            path = extend(paths, &index, path, calls[level].function);
            paths->nodes.items[path].inlined &= level + 1 < depth;
            paths->nodes.items[path].is_light = bounds && bounds[calls[level].function] < least;
        }
        paths->of_stack[stack] = path;
    }
}

void paths_deinit(Paths *paths) {
    VECTOR_FREE(&paths->nodes);
    free(TAKE(paths->of_stack));
}
