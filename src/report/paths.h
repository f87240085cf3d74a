// The stack trie at the level of functions: inlined calls become nodes of their own, and stacks
// that differ only in addresses become one. Views and exports that show functions start here.
#pragma once

#include "profile/profile.h"

typedef struct {
    uint32_t caller; // an earlier node; node 0 is the empty path
    uint32_t function;
    bool inlined;  // wherever this path was seen
    bool is_light; // stacks were cut short here
} PathNode;

typedef struct {
    VECTOR(PathNode) nodes;
    uint32_t *of_stack; // by stack node
} Paths;

// A run of kernel frames whose names are hidden is shown as one, so this node's frame is left out.
bool stack_repeats_nameless_kernel(const Profile *profile, uint32_t stack);

void paths_init(Paths *paths, const Profile *profile);
// Cuts stacks short at functions that weigh less than `least` in the whole profile, which spares
// most of the nodes. No path that weighs `least` changes.
void paths_init_pruned(Paths *paths, const Profile *profile, uint64_t least);
void paths_deinit(Paths *paths);
