#include "report/tree_text.h"

// Outer levels scroll off to the left, which keeps the output linear in the nodes.
enum { MOST_LEVELS = 40 };

size_t tree_print_titles(const Screen *screen, const Profile *profile, bool with_self) {
    return screen_print(screen, STYLE_DIM, "  total%s%s  ", with_self ? "   self" : "",
                        profile->recording.wall ? "  running runnable  blocked" : "");
}

size_t tree_print_shares(const Screen *screen, const Profile *profile, const CallNode *node,
                         bool with_self) {
    uint64_t whole = profile_total_weight(profile);
    size_t used = screen_print_share(screen, node->total, whole);
    if (with_self)
        used += screen_print_share(screen, node->self, whole);
    for (size_t state = 0; profile->recording.wall && state < STATE_COUNT; state++) {
        used += screen_print(screen, STYLE_PLAIN, "  ");
        used += screen_print_share(screen, node->by_state[state], whole);
    }
    return used + screen_print(screen, STYLE_PLAIN, "  ");
}

size_t tree_print_name(const Screen *screen, const Profile *profile, const CallNode *node,
                       size_t room) {
    const char *name = call_label_name(profile, node->label);
    const Module *module = call_label_module(profile, node->label);
    if (!module)
        return screen_print_text(screen, node->label.kind == CALL_CUT ? STYLE_WARM : STYLE_BOLD,
                                 name, room);
    bool kernel = module->kind == MODULE_KERNEL;
    const char *mark = node->recursive ? " (recursive)"
                       : kernel        ? " [k]"
                       : node->inlined ? " (inlined)"
                                       : "";
    if (room != UNLIMITED_WIDTH) {
        mark = room >= 3 * strlen(mark) ? mark : "";
        room -= strlen(mark);
    }
    size_t used = screen_print_name(screen, kernel ? STYLE_KERNEL : STYLE_PLAIN, name, room);
    return used + (*mark ? screen_print(screen, STYLE_DIM, "%s", mark) : 0);
}

size_t tree_most_levels(const Screen *screen) {
    return MAX(MIN(screen->width / 6, MOST_LEVELS), 2);
}

size_t tree_print_branches(const Screen *screen, const Branches *branches, bool at_fork) {
    const Glyphs *glyphs = screen->glyphs;
    size_t most = tree_most_levels(screen);
    size_t first = branches->count > most ? branches->count - most + 1 : 0;
    size_t used = first ? screen_print(screen, STYLE_DIM, "%zu%s", first, glyphs->ellipsis) : 0;
    SCOPED_VECTOR Buffer lines = {};
    for (size_t level = first; level < branches->count; level++) {
        bool more = branches->items[level];
        if (at_fork && level + 1 == branches->count)
            buffer_text(&lines, more ? glyphs->branch : glyphs->last_branch);
        else
            buffer_text(&lines, more ? glyphs->trunk : glyphs->gap);
    }
    return used +
           (lines.count ? screen_print(screen, STYLE_DIM, "%s", buffer_as_string(&lines)) : 0);
}
