#include "report/crxprof_tree.h"

#include "report/call_tree.h"
#include "report/screen.h"

enum { NAME_COLUMNS = 60, INDENT = 4 };

static uint32_t first_shown(const CallTree *tree, bool full_stack) {
    for (uint32_t id = 0;; id = tree->nodes.items[id].first_child) {
        const CallNode *node = &tree->nodes.items[id];
        if (node->self || !node->first_child || tree->nodes.items[node->first_child].next_sibling ||
            node->label.kind == CALL_CUT || (full_stack && node->label.kind == CALL_FUNCTION))
            return id;
    }
}

static bool is_large(const CallTree *tree, uint32_t id, const CrxprofStyle *style) {
    return percent_of(tree->nodes.items[id].total, tree->nodes.items[0].total) >= style->threshold;
}

void crxprof_tree_print(FILE *out, const Profile *profile, const CrxprofStyle *style) {
    SCOPED(call_tree_deinit) CallTree tree;
    call_tree_init(&tree, profile, RECURSION_KEPT);
    Screen screen = screen_of(out);
    SCOPED_VECTOR Buffer trunks = {};
    uint64_t whole = tree.nodes.items[0].total;
    uint32_t id = first_shown(&tree, style->full_stack);
    uint32_t top = tree.nodes.items[id].depth;
    do {
        const CallNode *node = &tree.nodes.items[id];
        size_t level = node->depth - top;
        if (level && (!is_large(&tree, id, style) || level == style->max_depth)) {
            id = call_tree_skip(&tree, id);
            continue;
        }
        if (level) {
            trunks.count = (level - 1) * INDENT;
            fprintf(out, "%s \\_ ", buffer_as_string(&trunks));
            bool has_more = node->next_sibling && is_large(&tree, node->next_sibling, style);
            buffer_text(&trunks, has_more ? " |  " : "    ");
        }
        screen_print_name(&screen, STYLE_PLAIN, call_label_name(profile, node->label),
                          NAME_COLUMNS);
        fprintf(out, " (%.1f%% | %.1f%% self)\n", percent_of(node->total, whole),
                percent_of(node->self, whole));
        id = call_tree_next(&tree, id);
    } while (id);
}
