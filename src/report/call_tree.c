#include "report/call_tree.h"

#include "format/mark.h"
#include "report/paths.h"

// The longest cycle of calls that is folded.
enum { LONGEST_CYCLE = 8 };

// Where a path is in the tree, below one process or its mark.
typedef struct {
    uint32_t top, node;
} Placement;

typedef struct {
    CallTree *tree;
    Recursion recursion;
    Paths paths;
    Placement *first_of_path; // most paths occur below one top only, and need no hashing
    Map later_placements;
    U32Vector pending;
    uint32_t *node_of_process;
    Map process_of_name;
} Builder;

typedef struct {
    uint64_t total;
    const char *name;
    uint32_t node;
} Sibling;

void call_tree_begin(CallTree *tree, const Profile *profile) {
    *tree = (CallTree){.profile = profile};
    VECTOR_EXTEND_TO(&tree->nodes, 1);
}

void call_tree_deinit(CallTree *tree) {
    VECTOR_FREE(&tree->nodes);
    map_deinit(&tree->children);
}

static uint32_t add_node(CallTree *tree, uint32_t parent, CallLabel label, bool inlined) {
    CallNode node = {.parent = parent,
                     .depth = tree->nodes.items[parent].depth + 1,
                     .label = label,
                     .inlined = inlined};
    return (uint32_t)VECTOR_PUSH(&tree->nodes, node);
}

uint32_t call_tree_child(CallTree *tree, uint32_t parent, CallLabel label, bool inlined) {
    // A parent's first child stays out of the map, since most have no other.
    uint32_t child = tree->nodes.items[parent].first_child;
    if (!child) {
        child = add_node(tree, parent, label, inlined);
        tree->nodes.items[parent].first_child = child;
    } else if (call_label_key(tree->nodes.items[child].label) != call_label_key(label)) {
        uint64_t *slot = map_at(&tree->children, pair_key(parent, label.id << 2 | label.kind));
        if (!*slot)
            *slot = add_node(tree, parent, label, inlined);
        child = (uint32_t)*slot;
    }
    tree->nodes.items[child].inlined &= inlined;
    return child;
}

static int compare_siblings(const void *left, const void *right) {
    const Sibling *a = left, *b = right;
    if (a->total != b->total)
        return COMPARE(a->total, b->total);
    int order = strcmp(b->name, a->name);
    return order ? order : COMPARE(b->node, a->node);
}

void call_tree_end(CallTree *tree, uint64_t least) {
    map_deinit(&tree->children);
    CallNode *nodes = tree->nodes.items;
    VECTOR_FOR_EACH(node, &tree->nodes)
        node->first_child = 0;
    for (uint32_t node = 1; node < tree->nodes.count; node++) {
        nodes[node].next_sibling = nodes[nodes[node].parent].first_child;
        nodes[nodes[node].parent].first_child = node;
    }
    SCOPED_VECTOR VECTOR(Sibling) siblings = {};
    VECTOR_FOR_EACH(parent, &tree->nodes) {
        if (!parent->first_child || !nodes[parent->first_child].next_sibling)
            continue;
        siblings.count = 0;
        uint32_t light = 0;
        for (uint32_t child = parent->first_child, next; child; child = next) {
            next = nodes[child].next_sibling;
            if (nodes[child].total < least) {
                nodes[child].next_sibling = light;
                light = child;
                continue;
            }
            const char *name = call_label_name(tree->profile, nodes[child].label);
            VECTOR_PUSH(&siblings, (Sibling){nodes[child].total, name, child});
        }
        VECTOR_SORT(&siblings, compare_siblings);
        parent->first_child = light;
        VECTOR_FOR_EACH(sibling, &siblings) {
            nodes[sibling->node].next_sibling = parent->first_child;
            parent->first_child = sibling->node;
        }
    }
}

static bool same_function(const CallNode *node, CallLabel label) {
    return node->label.kind == CALL_FUNCTION &&
           call_label_key(node->label) == call_label_key(label);
}

// If calling `label` from `caller` completes the second turn of a cycle, the end of the first.
static uint32_t end_of_cycle(const CallNode *nodes, uint32_t caller, CallLabel label) {
    uint32_t earlier = caller;
    for (size_t length = 1; earlier && length <= LONGEST_CYCLE; length++) {
        if (same_function(&nodes[earlier], label)) {
            uint32_t second = caller, first = nodes[earlier].parent;
            for (; second != earlier && same_function(&nodes[first], nodes[second].label);
                 second = nodes[second].parent)
                first = nodes[first].parent;
            if (second == earlier)
                return earlier;
        }
        earlier = nodes[earlier].parent;
    }
    return 0;
}

// GCC splits a function's head from its body so as to inline one of them. That is no recursion.
static bool may_be_split(const PathNode *paths, const PathNode *call) {
    const PathNode *caller = &paths[call->caller];
    return caller->function == call->function && (call->inlined || caller->inlined) &&
           paths[caller->caller].function != call->function;
}

static uint32_t add_call(Builder *builder, uint32_t caller, const PathNode *call) {
    CallTree *tree = builder->tree;
    CallLabel label = {call->function, CALL_FUNCTION};
    uint32_t earlier =
        builder->recursion == RECURSION_FOLDED ? end_of_cycle(tree->nodes.items, caller, label) : 0;
    if (!earlier)
        return call_tree_child(tree, caller, label, call->inlined);
    tree->nodes.items[earlier].recursive |= !may_be_split(builder->paths.nodes.items, call);
    return earlier;
}

static uint32_t find_placement(const Builder *builder, uint32_t top, uint32_t path) {
    Placement first = builder->first_of_path[path];
    if (first.top == top || !first.top)
        return first.node;
    return (uint32_t)map_get(&builder->later_placements, pair_key(top, path));
}

static uint32_t place_path(Builder *builder, uint32_t top, uint32_t path) {
    const PathNode *paths = builder->paths.nodes.items;
    uint32_t node = 0;
    for (; path && !(node = find_placement(builder, top, path)); path = paths[path].caller)
        VECTOR_PUSH(&builder->pending, path);
    node = node ? node : top;
    while (builder->pending.count) {
        path = builder->pending.items[--builder->pending.count];
        node = add_call(builder, node, &paths[path]);
        if (builder->first_of_path[path].top)
            *map_at(&builder->later_placements, pair_key(top, path)) = node;
        else
            builder->first_of_path[path] = (Placement){top, node};
    }
    return node;
}

static uint32_t place_process(Builder *builder, const Sample *sample) {
    CallTree *tree = builder->tree;
    uint32_t process = tree->profile->threads.items[sample->thread].process;
    uint32_t *node = &builder->node_of_process[process];
    if (!*node) {
        const char *name = tree->profile->processes.items[process].name;
        uint64_t *known = map_at(&builder->process_of_name, (uintptr_t)name);
        if (!*known)
            *known = call_tree_child(tree, 0, (CallLabel){process, CALL_PROCESS}, false);
        *node = (uint32_t)*known;
    }
    if (sample->end != END_TRUNCATED && sample->end != END_BROKEN)
        return *node;
    return call_tree_child(tree, *node, (CallLabel){sample->end, CALL_CUT}, false);
}

static void builder_deinit(Builder *builder) {
    paths_deinit(&builder->paths);
    free(builder->first_of_path);
    map_deinit(&builder->later_placements);
    VECTOR_FREE(&builder->pending);
    free(builder->node_of_process);
    map_deinit(&builder->process_of_name);
}

static void build(CallTree *tree, const Profile *profile, Recursion recursion, uint64_t least,
                  uint32_t *node_of_sample) {
    call_tree_begin(tree, profile);
    SCOPED(builder_deinit) Builder builder = {.tree = tree, .recursion = recursion};
    paths_init_pruned(&builder.paths, profile, least);
    builder.first_of_path = NEW_ARRAY(Placement, builder.paths.nodes.count);
    builder.node_of_process = NEW_ARRAY(uint32_t, profile->processes.count);
    VECTOR_RESERVE(&tree->nodes, builder.paths.nodes.count + profile->processes.count);
    VECTOR_FOR_EACH(sample, &profile->samples) {
        uint32_t top = place_process(&builder, sample);
        uint32_t leaf = place_path(&builder, top, builder.paths.of_stack[sample->stack]);
        if (node_of_sample)
            node_of_sample[sample - profile->samples.items] = leaf;
        CallNode *node = &tree->nodes.items[leaf];
        node->self += sample->weight;
        node->total += sample->weight;
        node->by_state[sample->state] += sample->weight;
    }
    CallNode *nodes = tree->nodes.items;
    for (size_t node = tree->nodes.count; node-- > 1;)
        call_node_add(&nodes[nodes[node].parent], nodes[node].by_state);
    call_tree_end(tree, least);
}

void call_tree_init(CallTree *tree, const Profile *profile, Recursion recursion) {
    build(tree, profile, recursion, 0, nullptr);
}

// Folding never leads back above a function's first call, so what is cut could not have.
void call_tree_init_pruned(CallTree *tree, const Profile *profile, Recursion recursion,
                           uint64_t least) {
    build(tree, profile, recursion, least, nullptr);
}

void call_tree_init_placing(CallTree *tree, const Profile *profile, Recursion recursion,
                            uint32_t *node_of_sample) {
    build(tree, profile, recursion, 0, node_of_sample);
}

const char *call_label_name(const Profile *profile, CallLabel label) {
    switch (label.kind) {
    case CALL_FUNCTION:
        return names_function(&profile->names, label.id);
    case CALL_CUT:
        return label.id == END_TRUNCATED ? mark_name(MARK_TRUNCATED) : mark_name(MARK_BROKEN);
    case CALL_PROCESS:
        return *profile->processes.items[label.id].name ? profile->processes.items[label.id].name
                                                        : "[unknown]";
    default:
        return "all";
    }
}

const Module *call_label_module(const Profile *profile, CallLabel label) {
    if (label.kind != CALL_FUNCTION)
        return nullptr;
    return &profile->modules.items[profile->names.functions.items[label.id].module];
}

uint32_t call_tree_skip(const CallTree *tree, uint32_t node) {
    const CallNode *nodes = tree->nodes.items;
    while (node && !nodes[node].next_sibling)
        node = nodes[node].parent;
    return nodes[node].next_sibling;
}

uint32_t call_tree_next(const CallTree *tree, uint32_t node) {
    uint32_t child = tree->nodes.items[node].first_child;
    return child ? child : call_tree_skip(tree, node);
}
