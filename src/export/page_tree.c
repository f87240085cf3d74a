#include "export/page_tree.h"

void page_tree_init(PageTree *tree, Payload *payload) {
    *tree = (PageTree){.payload = payload};
    uint32_t all = payload_text(payload, "all");
    VECTOR_PUSH(&tree->functions, (PageFunction){all, all, .kind = KIND_PROCESS});
    VECTOR_PUSH(&tree->nodes, (PageNode){.size = 1});
}

void page_tree_deinit(PageTree *tree) {
    VECTOR_FREE(&tree->functions);
    VECTOR_FREE(&tree->nodes);
    map_deinit(&tree->function_index);
    map_deinit(&tree->node_index);
}

uint32_t page_tree_function(PageTree *tree, const Profile *profile, CallLabel label,
                            uint32_t identity, const char *name) {
    if (label.kind != CALL_FUNCTION) {
        name = call_label_name(profile, label);
        identity = payload_text(tree->payload, name);
    }
    uint64_t *id = map_at(&tree->function_index, pair_key(label.kind, identity));
    if (!*id) {
        const Module *module = call_label_module(profile, label);
        FrameKind kind = frame_kind(profile, label);
        SCOPED_FREE char *short_name = frame_short_name(name, kind);
        PageFunction function = {.name = payload_text(tree->payload, name), .kind = kind};
        function.short_name = payload_text(tree->payload, short_name);
        function.module = payload_text(tree->payload, module ? module->path : "");
        *id = VECTOR_PUSH(&tree->functions, function);
    }
    return (uint32_t)*id;
}

uint32_t page_tree_child(PageTree *tree, uint32_t caller, uint32_t function, bool inlined) {
    uint64_t *id = map_at(&tree->node_index, pair_key(caller, function));
    if (!*id)
        *id = VECTOR_PUSH(&tree->nodes, (PageNode){caller, function, true, .size = 1});
    tree->nodes.items[*id].inlined &= inlined;
    return (uint32_t)*id;
}

// Gives the node at each position.
static uint32_t *put_in_preorder(PageTree *tree) {
    PageNode *nodes = tree->nodes.items;
    for (size_t node = tree->nodes.count; node-- > 1;)
        nodes[nodes[node].caller].size += nodes[node].size;
    uint32_t *order = NEW_ARRAY(uint32_t, tree->nodes.count);
    SCOPED_FREE uint32_t *taken_below = NEW_ARRAY(uint32_t, tree->nodes.count);
    for (uint32_t node = 1; node < tree->nodes.count; node++) {
        uint32_t caller = nodes[node].caller;
        nodes[node].position = nodes[caller].position + 1 + taken_below[caller];
        taken_below[caller] += nodes[node].size;
        order[nodes[node].position] = node;
    }
    return order;
}

void page_tree_write(PageTree *tree) {
    Payload *payload = tree->payload;
    const PageFunction *functions = tree->functions.items;
    size_t count = tree->functions.count;
    PAYLOAD_COLUMN(payload, "function.name", id, count, functions[id].name);
    PAYLOAD_COLUMN(payload, "function.shortName", id, count, functions[id].short_name);
    PAYLOAD_COLUMN(payload, "function.module", id, count, functions[id].module);
    PAYLOAD_COLUMN(payload, "function.kind", id, count, functions[id].kind);

    SCOPED_FREE uint32_t *order = put_in_preorder(tree);
    const PageNode *nodes = tree->nodes.items;
    count = tree->nodes.count;
    // As a distance, which is mostly 1.
    PAYLOAD_COLUMN(payload, "node.caller", at, count, at - nodes[nodes[order[at]].caller].position);
    PAYLOAD_COLUMN(payload, "node.function", at, count, nodes[order[at]].function);
    PAYLOAD_COLUMN(payload, "node.inlined", at, count, nodes[order[at]].inlined);
}
