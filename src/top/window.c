#include "top/window.h"

#include "profile/merge.h"

void window_deinit(Window *window) {
    VECTOR_FOR_EACH(part, &window->parts)
        profile_destroy(*part);
    VECTOR_FREE(&window->parts);
}

void window_add(Window *window, Profile *part) {
    VECTOR_PUSH(&window->parts, part);
    if (window->parts.count <= window->limit)
        return;
    Profile **parts = window->parts.items;
    profile_destroy(parts[0]);
    memmove(parts, parts + 1, --window->parts.count * sizeof *parts);
}

Error *window_sum(const Window *window, Profile **sum) {
    SCOPED(merger_deinit) Merger merger;
    merger_init(&merger);
    VECTOR_FOR_EACH(part, &window->parts)
        TRY(merger_add(&merger, *part));
    *sum = TAKE(merger.profile);
    return NULL;
}
