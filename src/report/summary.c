#include "report/summary.h"

#include "report/health.h"
#include "report/tree_text.h"

enum {
    WIDTH_WHEN_PIPED = 120,
    MOST_LINES = 24,
    LEAST_LINES = 8,
    OTHER_LINES = 6, // titles, the health line and the prompt
    HOT_FUNCTIONS = 5,
    MOST_CALLERS = 3,
};

// A run of calls with nothing much beside them, shown as the last and some of its callers.
typedef struct {
    uint32_t first, last;
    uint32_t level;
    bool more; // a sibling follows
} Line;

typedef VECTOR(Line) Lines;

static uint32_t end_of_run(const CallTree *tree, uint32_t first, uint64_t least, bool *peters_out) {
    const CallNode *nodes = tree->nodes.items;
    uint32_t last_named = 0;
    for (uint32_t node = first;; node = nodes[node].first_child) {
        if (nodes[node].label.kind != CALL_FUNCTION || nodes[node].self >= least)
            return node;
        if (!tree->profile->names.functions.items[nodes[node].label.id].nameless)
            last_named = node;
        const CallNode *child = &nodes[nodes[node].first_child];
        // Where a branch only peters out, a name says more than an address.
        *peters_out = !nodes[node].first_child || child->total < least;
        if (*peters_out)
            return last_named ? last_named : node;
        if ((child->next_sibling && nodes[child->next_sibling].total >= least) ||
            nodes[first].total - child->total >= MAX(2 * least, nodes[first].total / 4))
            return node;
    }
}

// Lays out the nodes that weigh at least `least`, and tells whether they fit in `budget` lines.
static bool lay_out(const CallTree *tree, uint64_t least, size_t budget, Lines *lines) {
    const CallNode *nodes = tree->nodes.items;
    SCOPED_VECTOR Lines pending = {};
    lines->count = 0;
    VECTOR_PUSH(&pending, (Line){.first = nodes[0].first_child});
    while (pending.count) {
        Line line = pending.items[--pending.count];
        if (!line.first || nodes[line.first].total < least)
            continue;
        if (lines->count == budget)
            return false;
        uint32_t sibling = nodes[line.first].next_sibling;
        bool peters_out = false;
        line.last = end_of_run(tree, line.first, least, &peters_out);
        line.more = sibling && nodes[sibling].total >= least;
        VECTOR_PUSH(lines, line);
        VECTOR_PUSH(&pending, (Line){.first = sibling, .level = line.level});
        if (!peters_out)
            VECTOR_PUSH(&pending,
                        (Line){.first = nodes[line.last].first_child, .level = line.level + 1});
    }
    return true;
}

static void print_run(const Screen *screen, const CallTree *tree, const Line *line, size_t room) {
    const CallNode *nodes = tree->nodes.items;
    const Glyphs *glyphs = screen->glyphs;
    const CallNode *last = &nodes[line->last];
    size_t arrow = screen_columns(glyphs->calls);
    SCOPED_FREE char *name =
        screen_fit_name(screen, call_label_name(tree->profile, last->label), room);
    size_t needed = screen_columns(name) + screen_columns(glyphs->ellipsis) + arrow +
                    (last->recursive || last->inlined ? strlen(" (recursive)") : strlen(" [k]"));
    bool can_elide = needed <= room;
    char *callers[MOST_CALLERS];
    size_t count = 0;
    uint32_t node = line->last;
    for (; node != line->first && count < MOST_CALLERS; node = nodes[node].parent) {
        // Layers of inlined wrappers would crowd out the real callers.
        if (nodes[nodes[node].parent].inlined && nodes[node].parent != line->first)
            continue;
        CallLabel label = nodes[nodes[node].parent].label;
        SCOPED_FREE char *caller =
            screen_fit_name(screen, call_label_name(tree->profile, label), room);
        needed += screen_columns(caller) + arrow;
        if (needed > room)
            break;
        callers[count++] = TAKE(caller);
    }
    if (node != line->first && can_elide)
        room -= screen_print(screen, STYLE_DIM, "%s%s", glyphs->ellipsis, glyphs->calls);
    while (count--) {
        room -= screen_print(screen, STYLE_DIM, "%s%s", callers[count], glyphs->calls);
        free(callers[count]);
    }
    tree_print_name(screen, tree->profile, last, room);
}

static void print_lines(const Screen *screen, const CallTree *tree, const Lines *lines) {
    SCOPED_VECTOR Branches branches = {};
    VECTOR_FOR_EACH(line, lines) {
        branches.count = line->level ? line->level - 1 : 0;
        if (line->level)
            VECTOR_PUSH(&branches, line->more);
        size_t used =
            tree_print_shares(screen, tree->profile, &tree->nodes.items[line->last], true);
        used += tree_print_branches(screen, &branches, true);
        print_run(screen, tree, line, screen_room(screen, used));
        fputc('\n', screen->out);
    }
}

static uint64_t *self_by_function(const Profile *profile) {
    uint64_t *self = NEW_ARRAY(uint64_t, profile->names.functions.count);
    VECTOR_FOR_EACH(sample, &profile->samples) {
        size_t depth;
        uint32_t frame = profile->stacks.items[sample->stack].frame;
        if (sample->stack)
            self[profile_calls(profile, frame, &depth)->function] += sample->weight;
    }
    return self;
}

// The functions with the most self weight, heaviest first; 0 after the last.
static void take_hottest(uint64_t *self, size_t functions, CallNode hottest[HOT_FUNCTIONS]) {
    for (size_t rank = 0; rank < HOT_FUNCTIONS; rank++) {
        uint32_t best = 0;
        for (uint32_t function = 1; function < functions; function++)
            best = self[function] > self[best] ? function : best;
        hottest[rank] = (CallNode){.label = {best, CALL_FUNCTION}, .self = self[best]};
        self[best] = 0;
    }
}

// A function that is called from all over can be the hottest, and yet too small on every branch.
static bool lines_explain(const CallTree *tree, const Lines *lines, const CallNode *hottest) {
    for (size_t rank = 0; rank < HOT_FUNCTIONS; rank++) {
        uint64_t shown = 0;
        VECTOR_FOR_EACH(line, lines) {
            const CallNode *node = &tree->nodes.items[line->last];
            if (call_label_key(node->label) == call_label_key(hottest[rank].label))
                shown += node->self;
        }
        uint64_t self = hottest[rank].self;
        if (shown < self / 2 && self >= hottest[0].self / 10 &&
            self > 4 * tree->profile->recording.interval)
            return false;
    }
    return true;
}

static uint64_t least_shown(const Profile *profile) {
    return MAX(profile_total_weight(profile) / 100, 1);
}

static void choose_lines(const CallTree *tree, size_t budget, Lines *lines) {
    uint64_t least = least_shown(tree->profile);
    uint64_t too_low = 0;
    for (; !lay_out(tree, least, budget, lines); least += least / 8 + 1)
        too_low = least;
    // Many calls of one weight all vanish at once. The first of them say more than none.
    if (too_low && lines->count < budget / 4)
        lay_out(tree, too_low, budget, lines);
}

// Every wait ends in the scheduler, which says nothing. The function that entered the kernel does.
static void lift_waits_out_of_kernel(CallTree *tree, uint64_t *self) {
    CallNode *nodes = tree->nodes.items;
    SCOPED_FREE bool *has_user_code = NEW_ARRAY(bool, tree->nodes.count);
    for (size_t index = 1; index < tree->nodes.count; index++) {
        CallNode *node = &nodes[index];
        const Module *module = call_label_module(tree->profile, node->label);
        bool in_kernel = module && module->kind == MODULE_KERNEL;
        has_user_code[index] = has_user_code[node->parent] || (module && !in_kernel);
        if (!in_kernel || !has_user_code[index])
            continue;
        // What a node's children waited comes back to it when their turn comes.
        uint64_t waited = node->total - node->by_state[STATE_RUNNING];
        nodes[node->parent].self += waited;
        node->self -= waited;
        self[nodes[node->parent].label.id] += waited;
        self[node->label.id] -= waited;
        node->total -= waited;
        node->by_state[STATE_RUNNABLE] = node->by_state[STATE_BLOCKED] = 0;
    }
    call_tree_end(tree, 0);
}

static void print_tree(const Screen *screen, const Profile *profile) {
    SCOPED(call_tree_deinit) CallTree tree;
    bool wall = profile->recording.wall;
    call_tree_init_pruned(&tree, profile, RECURSION_FOLDED, wall ? 0 : least_shown(profile));
    SCOPED_FREE uint64_t *self = self_by_function(profile);
    if (wall)
        lift_waits_out_of_kernel(&tree, self);
    size_t budget =
        screen->height ? MAX(screen->height, LEAST_LINES + OTHER_LINES) - OTHER_LINES : MOST_LINES;
    budget = MIN(budget, MOST_LINES);
    SCOPED_VECTOR Lines lines = {};
    choose_lines(&tree, budget, &lines);
    CallNode hottest[HOT_FUNCTIONS];
    take_hottest(self, profile->names.functions.count, hottest);
    bool explained = lines_explain(&tree, &lines, hottest);
    if (!explained)
        choose_lines(&tree, budget - HOT_FUNCTIONS, &lines);

    health_print_total(screen, profile);
    size_t indent = tree_print_titles(screen, profile, true);
    screen_print(screen, STYLE_DIM, "call tree\n");
    print_lines(screen, &tree, &lines);
    if (explained)
        return;
    screen_print(screen, STYLE_DIM, "%14s%*shottest functions\n", "self", (int)indent - 14, "");
    for (size_t rank = 0; rank < HOT_FUNCTIONS && hottest[rank].self; rank++) {
        size_t used = screen_print(screen, STYLE_PLAIN, "%7s", "");
        used += screen_print_share(screen, hottest[rank].self, tree.nodes.items[0].total);
        fprintf(screen->out, "%*s", (int)(indent - used), "");
        tree_print_name(screen, profile, &hottest[rank], screen_room(screen, indent));
        fputc('\n', screen->out);
    }
}

void summary_print(FILE *out, const Profile *profile) {
    Screen screen = screen_of(out);
    if (screen.width == UNLIMITED_WIDTH)
        screen.width = WIDTH_WHEN_PIPED;
    // Standard error is unbuffered, and a write for each word would be slow and interleave.
    SCOPED_FREE char *text = nullptr;
    size_t size = 0;
    screen.out = memory_checked(open_memstream(&text, &size));
    if (profile_total_weight(profile))
        print_tree(&screen, profile);
    health_print(&screen, profile);
    fclose(screen.out);
    fwrite(text, 1, size, out);
}
