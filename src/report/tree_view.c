#include "report/tree_view.h"

#include <math.h>

#include "report/pivot.h"
#include "report/table_view.h"
#include "report/tree_text.h"

enum { HIGHEST_CHOSEN_THRESHOLD = 8 };

typedef struct {
    CallTree tree;
    double threshold;
    uint64_t whole, least;
    uint32_t max_depth;
} View;

static void view_deinit(View *view) {
    call_tree_deinit(&view->tree);
}

static uint64_t least_weight(uint64_t whole, double threshold) {
    return (uint64_t)fmin(fmax(ceil((double)whole * threshold / 100), 1), 0x1p63);
}

static void set_threshold(View *view, double threshold) {
    view->threshold = threshold;
    view->least = least_weight(view->whole, threshold);
}

static View view_create(const Profile *profile, const TreeOptions *options) {
    View view = {.max_depth = options->max_depth ? options->max_depth + 1 : INT32_MAX};
    bool is_plain = options->kind == TREE_TOP_DOWN && !options->chosen;
    uint64_t least = is_plain ? least_weight(profile_total_weight(profile), options->threshold) : 0;
    call_tree_init_pruned(&view.tree, profile, options->recursion, least);
    view.whole = pivot_weight(&view.tree, options->chosen);
    set_threshold(&view, options->threshold);
    if (options->kind == TREE_TOP_DOWN)
        return view;
    SCOPED(call_tree_deinit) CallTree top_down = view.tree;
    if (options->kind == TREE_CALLEES)
        pivot_callees(&view.tree, &top_down, options->chosen);
    else
        pivot_callers(&view.tree, &top_down, options->chosen, view.least, view.max_depth + 1);
    return view;
}

static bool is_shown(const View *view, uint32_t index) {
    const CallNode *node = &view->tree.nodes.items[index];
    return index && node->total >= view->least && node->depth <= view->max_depth;
}

static uint32_t next_shown(const View *view, uint32_t index) {
    index = call_tree_next(&view->tree, index);
    while (index && !is_shown(view, index))
        index = call_tree_skip(&view->tree, index);
    return index;
}

static size_t count_lines(const View *view) {
    size_t lines = 0;
    for (uint32_t index = 0; (index = next_shown(view, index));)
        lines++;
    return lines;
}

static void shorten(View *view, size_t most_lines) {
    while (most_lines && view->threshold > 0 && view->threshold < HIGHEST_CHOSEN_THRESHOLD &&
           count_lines(view) > most_lines) {
        set_threshold(view, 2 * view->threshold);
        // Many calls of one weight all vanish at once, and a long tree is better than none.
        if (count_lines(view) < most_lines / 8) {
            set_threshold(view, view->threshold / 2);
            return;
        }
    }
}

static void print_footer(const Screen *screen, const View *view, const TreeOptions *options) {
    bool any_light = false, any_deep = false;
    VECTOR_FOR_EACH(node, &view->tree.nodes) {
        any_light |= node->total && node->total < view->least && node->depth <= view->max_depth;
        any_deep |= node->total >= view->least && node->depth > view->max_depth;
    }
    if (any_deep)
        screen_print(screen, STYLE_DIM, "Calls beyond %u levels are left out; see --max-depth\n",
                     options->max_depth);
    if (any_light)
        screen_print(screen, STYLE_DIM, "Calls under %g%%%s are left out; see --threshold\n",
                     view->threshold, options->chosen ? " of this function" : "");
}

void tree_view_print(const Screen *screen, const Profile *profile, const TreeOptions *options) {
    static const char *const titles[] = {"call tree", "running function, then its callers",
                                         "function, then its callers",
                                         "function, then its callees"};
    SCOPED(view_deinit) View view = view_create(profile, options);
    shorten(&view, options->most_lines);
    const CallNode *nodes = view.tree.nodes.items;
    uint32_t deepest = 0;
    for (uint32_t index = 0; (index = next_shown(&view, index));)
        deepest = MAX(deepest, nodes[index].depth);
    // Where indenting every call would leave no room for names, only forks are indented.
    bool forks_only = deepest > tree_most_levels(screen) + 1;
    bool with_self = options->kind != TREE_INVERTED;
    tree_print_titles(screen, profile, with_self);
    screen_print(screen, STYLE_DIM, "%s%s\n", titles[options->kind],
                 forks_only ? ", indented at forks" : "");

    SCOPED_VECTOR Branches branches = {};
    SCOPED_FREE size_t *level_at_depth = NEW_ARRAY(size_t, (size_t)deepest + 1);
    for (uint32_t index = 0; (index = next_shown(&view, index));) {
        const CallNode *node = &nodes[index];
        bool more = is_shown(&view, node->next_sibling);
        bool alone = !more && nodes[node->parent].first_child == index;
        bool indented = node->depth > 1 && !(forks_only && alone && node->depth > 2);
        branches.count = level_at_depth[node->depth - 1];
        if (indented)
            VECTOR_PUSH(&branches, more);
        level_at_depth[node->depth] = branches.count;
        size_t used = tree_print_shares(screen, profile, node, with_self);
        used += tree_print_branches(screen, &branches, indented);
        tree_print_name(screen, profile, node, screen_room(screen, used));
        fputc('\n', screen->out);
    }
    print_footer(screen, &view, options);
}

// A list in depth-first order, as few readers of JSON take thousands of levels.
void tree_view_print_json(FILE *out, const Profile *profile, const TreeOptions *options) {
    static const char *const kinds[] = {"root", "process", "cut", "function"};
    SCOPED(view_deinit) View view = view_create(profile, options);
    JsonRows list = json_rows_begin(out, json_new_heading(profile), "nodes");
    for (uint32_t index = 0; (index = next_shown(&view, index));) {
        const CallNode *node = &view.tree.nodes.items[index];
        json_object *record = json_new_record();
        json_put_count(record, "depth", node->depth - 1);
        json_put_text(record, "kind", kinds[node->label.kind]);
        if (node->label.kind == CALL_FUNCTION) {
            table_put_key(record, profile, BY_FUNCTION, node->label.id);
            json_put_flag(record, "inlined", node->inlined);
            json_put_flag(record, "recursive", node->recursive);
        } else {
            json_put_text(record, "name", call_label_name(profile, node->label));
        }
        table_put_weights(record, profile, node->self, node->total, node->by_state);
        json_rows_add(&list, record);
    }
    json_rows_end(&list);
}
