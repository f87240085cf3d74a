#include "report/paths.h"

void paths_init(Paths *paths, const Profile *profile) {
    *paths = (Paths){.of_stack = NEW_ARRAY(uint32_t, profile->stacks.count)};
    VECTOR_EXTEND_TO(&paths->nodes, 1);
    SCOPED(map_deinit) Map index = {0};
    for (size_t stack = 1; stack < profile->stacks.count; stack++) {
        StackNode node = profile->stacks.items[stack];
        size_t depth;
        const Call *calls = profile_calls(profile, node.frame, &depth);
        uint32_t path = paths->of_stack[node.caller];
        for (size_t level = depth; level-- > 0;) {
            uint64_t *id = map_at(&index, pair_key(path, calls[level].function));
            if (!*id)
                *id = VECTOR_PUSH(&paths->nodes, (PathNode){path, calls[level].function, true});
            path = (uint32_t)*id;
            paths->nodes.items[path].inlined &= level + 1 < depth;
        }
        paths->of_stack[stack] = path;
    }
}

void paths_deinit(Paths *paths) {
    VECTOR_FREE(&paths->nodes);
    free(TAKE(paths->of_stack));
}
