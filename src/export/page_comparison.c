// Two profiles as one tree, for the viewer's page. Each node's self weight on each side becomes a
// sample with no time, whose state tells the side.
#include <math.h>

#include "export/page_samples.h"
#include "export/page_tree.h"

typedef struct {
    uint32_t node;
    DiffSide side;
    uint64_t weight;
} Share;

typedef VECTOR(Share) Shares;

static bool has_one_process(const CallTree *calls) {
    return !calls->nodes.items[calls->nodes.items[0].first_child].next_sibling;
}

// Lone processes are each other's match even if their builds go by different names.
static void add_side(PageTree *tree, const Diff *diff, DiffSide side, const CallTree *calls,
                     Shares *shares) {
    bool pair_up = has_one_process(&calls[DIFF_OLD]) && has_one_process(&calls[DIFF_NEW]);
    const CallTree *own = &calls[side];
    SCOPED_FREE uint32_t *page_node = NEW_ARRAY(uint32_t, own->nodes.count);
    double carry = 0.5;
    for (uint32_t node = 0; (node = call_tree_next(own, node));) {
        const CallNode *call = &own->nodes.items[node];
        CallLabel label = call->label;
        if (label.kind != CALL_PROCESS || !pair_up) {
            uint32_t row = label.kind == CALL_FUNCTION ? diff->row_of_function[side][label.id] : 0;
            uint32_t function =
                page_tree_function(tree, own->profile, label, row, diff->rows.items[row].name);
            page_node[node] =
                page_tree_child(tree, page_node[call->parent], function, call->inlined);
        }
        if (!call->self)
            continue;
        // Scaled weights can be far below 1, so what rounding takes off goes to the next node.
        double exact = (double)call->self * (side == DIFF_NEW ? diff->scale : 1) + carry;
        double weight = floor(exact);
        carry = exact - weight;
        VECTOR_PUSH(shares, (Share){page_node[node], side, (uint64_t)MIN(weight, 0x1p63)});
    }
}

void page_put_comparison(Payload *payload, const Diff *diff) {
    SCOPED(page_tree_deinit) PageTree tree;
    page_tree_init(&tree, payload);
    SCOPED_VECTOR Shares shares = {};
    CallTree calls[DIFF_SIDES];
    for (DiffSide side = 0; side < DIFF_SIDES; side++)
        call_tree_init(&calls[side], diff->profiles[side], RECURSION_KEPT);
    // The new side goes first, as a function's module is that of its first mention.
    add_side(&tree, diff, DIFF_NEW, calls, &shares);
    add_side(&tree, diff, DIFF_OLD, calls, &shares);
    for (DiffSide side = 0; side < DIFF_SIDES; side++)
        call_tree_deinit(&calls[side]);
    page_tree_write(&tree);

    const Share *share = shares.items;
    json_put_list(payload->header, "processes");
    PAYLOAD_COLUMN(payload, "leaf.node", id, shares.count,
                   tree.nodes.items[share[id].node].position);
    PAYLOAD_COLUMN(payload, "sample.leaf", id, shares.count, id);
    PAYLOAD_COLUMN(payload, "sample.weight", id, shares.count, share[id].weight);
    PAYLOAD_COLUMN(payload, "sample.state", id, shares.count,
                   share[id].side == DIFF_OLD ? STATE_BLOCKED : STATE_RUNNING);
    payload_column(payload, "sample.delay", 0);
}
