// A profile's samples summed into one tree: the root, then process names, then a mark for stacks
// that were cut, then functions. Nothing here recurses, as stacks can be very deep.
#pragma once

#include "profile/profile.h"

typedef enum { CALL_ROOT, CALL_PROCESS, CALL_CUT, CALL_FUNCTION } CallKind;

// What a node stands for.
typedef struct {
    uint32_t id;  // the first process of that name, a StackEnd, or a function
    uint8_t kind; // CallKind
} CallLabel;

typedef struct {
    uint32_t parent;                    // an earlier node
    uint32_t first_child, next_sibling; // heaviest first; 0 for none
    uint32_t depth;                     // 0 for the root, which is node 0
    CallLabel label;
    bool inlined;   // wherever it was seen
    bool recursive; // repeats were folded into it
    uint64_t self, total;
    uint64_t by_state[STATE_COUNT]; // these add up to `total`
} CallNode;

typedef struct {
    const Profile *profile;
    VECTOR(CallNode) nodes;
    Map children; // only while the tree is built
} CallTree;

// Folding turns "a a a" into "a" and "a b a b" into "a b". Each stack keeps its set of functions
// and its innermost one, so no function's self or total weight changes.
typedef enum { RECURSION_KEPT, RECURSION_FOLDED } Recursion;

// `profile` must outlive the tree.
void call_tree_init(CallTree *tree, const Profile *profile, Recursion recursion);
// The same, but quicker: a node that weighs less than `least` may hold its callees' weight as its
// own.
void call_tree_init_pruned(CallTree *tree, const Profile *profile, Recursion recursion,
                           uint64_t least);
// The same as the first, and stores the node that each sample ends in, unless `node_of_sample` is
// null.
void call_tree_init_placing(CallTree *tree, const Profile *profile, Recursion recursion,
                            uint32_t *node_of_sample);
void call_tree_deinit(CallTree *tree);

// Raw text: a process's or function's name, "[truncated]", "[broken]", or "all" for the root.
const char *call_label_name(const Profile *profile, CallLabel label);
// null unless it is a function.
const Module *call_label_module(const Profile *profile, CallLabel label);

static inline uint64_t call_label_key(CallLabel label) {
    return pair_key(label.kind, label.id);
}

// The next node in depth-first order, or 0 after the last. Start from 0.
uint32_t call_tree_next(const CallTree *tree, uint32_t node);
// The same, but passes over the node's descendants.
uint32_t call_tree_skip(const CallTree *tree, uint32_t node);

// To build another tree: begin, add children, set each node's weights, and end, which links the
// children in order.
void call_tree_begin(CallTree *tree, const Profile *profile);
uint32_t call_tree_child(CallTree *tree, uint32_t parent, CallLabel label, bool inlined);
// Siblings that weigh less than `least` come last, in no order.
void call_tree_end(CallTree *tree, uint64_t least);

static inline void call_node_add(CallNode *node, const uint64_t by_state[STATE_COUNT]) {
    for (size_t state = 0; state < STATE_COUNT; state++) {
        node->by_state[state] += by_state[state];
        node->total += by_state[state];
    }
}
