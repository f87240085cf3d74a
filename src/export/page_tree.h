// The functions and the call tree of the viewer's page, which may come from two profiles.
#pragma once

#include "export/flame_style.h"
#include "export/page_payload.h"

// Text fields are the payload's ids.
typedef struct {
    uint32_t name, short_name, module;
    FrameKind kind;
} PageFunction;

typedef struct {
    uint32_t caller, function;
    bool inlined;
    uint32_t size;     // of its subtree
    uint32_t position; // in the page, once the tree is written
} PageNode;

typedef struct {
    Payload *payload;
    VECTOR(PageFunction) functions; // row 0 is the root's
    VECTOR(PageNode) nodes;         // node 0 is the root
    Map function_index, node_index;
} PageTree;

void page_tree_init(PageTree *tree, Payload *payload);
void page_tree_deinit(PageTree *tree);

// The page's function for a label. Functions with the same `identity` are one, and are called
// `name`. Processes and marks go by their names alone, and ignore both.
uint32_t page_tree_function(PageTree *tree, const Profile *profile, CallLabel label,
                            uint32_t identity, const char *name);
uint32_t page_tree_child(PageTree *tree, uint32_t caller, uint32_t function, bool inlined);

// Puts the functions, and the nodes in preorder, into the payload.
void page_tree_write(PageTree *tree);
