#include "report/pivot.h"

// Some samples on their way from a function up to the root of the original tree.
typedef struct {
    uint32_t source, target;
    uint64_t by_state[STATE_COUNT];
} Climber;

typedef VECTOR(Climber) Climbers;

static bool is_chosen(const CallNode *node, const bool *chosen) {
    return !chosen || (node->label.kind == CALL_FUNCTION && chosen[node->label.id]);
}

uint64_t pivot_weight(const CallTree *tree, const bool *chosen) {
    uint64_t weight = 0;
    for (uint32_t index = call_tree_next(tree, 0); index;) {
        const CallNode *node = &tree->nodes.items[index];
        bool found = is_chosen(node, chosen);
        weight += found ? node->total : 0;
        index = found ? call_tree_skip(tree, index) : call_tree_next(tree, index);
    }
    return weight;
}

static uint32_t copy_node(CallTree *out, uint32_t parent, const CallNode *source,
                          const uint64_t by_state[STATE_COUNT]) {
    uint32_t node = call_tree_child(out, parent, source->label, source->inlined);
    out->nodes.items[node].recursive |= source->recursive;
    call_node_add(&out->nodes.items[node], by_state);
    if (!parent)
        call_node_add(&out->nodes.items[0], by_state);
    return node;
}

void pivot_callees(CallTree *out, const CallTree *tree, const bool *chosen) {
    call_tree_begin(out, tree->profile);
    SCOPED_FREE uint32_t *copies = NEW_ARRAY(uint32_t, tree->nodes.count);
    for (size_t index = 1; index < tree->nodes.count; index++) {
        const CallNode *node = &tree->nodes.items[index];
        if (!copies[node->parent] && !is_chosen(node, chosen))
            continue;
        copies[index] = copy_node(out, copies[node->parent], node, node->by_state);
        out->nodes.items[copies[index]].self += node->self;
    }
    call_tree_end(out, 0);
}

// One for each chosen node, with the samples that have no chosen node further in.
static Climbers find_climbers(const CallTree *tree, const bool *chosen) {
    Climbers climbers = {};
    SCOPED_FREE uint32_t *nearest = NEW_ARRAY(uint32_t, tree->nodes.count); // a climber, plus 1
    for (uint32_t index = 1; index < tree->nodes.count; index++) {
        const CallNode *node = &tree->nodes.items[index];
        uint32_t outer = nearest[index] = nearest[node->parent];
        if (!is_chosen(node, chosen))
            continue;
        nearest[index] = (uint32_t)VECTOR_PUSH(&climbers, (Climber){.source = index}) + 1;
        for (size_t state = 0; state < STATE_COUNT; state++) {
            VECTOR_LAST(&climbers).by_state[state] = node->by_state[state];
            if (outer)
                climbers.items[outer - 1].by_state[state] -= node->by_state[state];
        }
    }
    return climbers;
}

void pivot_callers(CallTree *out, const CallTree *tree, const bool *chosen, uint64_t least,
                   uint32_t max_depth) {
    call_tree_begin(out, tree->profile);
    SCOPED_VECTOR Climbers climbers = find_climbers(tree, chosen);
    for (uint32_t depth = 0; climbers.count && depth < max_depth; depth++) {
        size_t kept = 0;
        VECTOR_FOR_EACH(climber, &climbers) {
            const uint64_t *weights = climber->by_state;
            if (climber->source && (!depth || out->nodes.items[climber->target].total >= least) &&
                (weights[STATE_RUNNING] || weights[STATE_RUNNABLE] || weights[STATE_BLOCKED]))
                climbers.items[kept++] = *climber;
        }
        climbers.count = kept;
        VECTOR_FOR_EACH(climber, &climbers) {
            const CallNode *node = &tree->nodes.items[climber->source];
            climber->target = copy_node(out, climber->target, node, climber->by_state);
            out->nodes.items[climber->target].self += depth ? 0 : node->self;
            climber->source = node->parent;
        }
    }
    call_tree_end(out, least);
}
