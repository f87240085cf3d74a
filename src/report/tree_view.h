// A call tree in full: top down, inverted, or from one function.
#pragma once

#include "report/call_tree.h"
#include "report/screen.h"

typedef enum { TREE_TOP_DOWN, TREE_INVERTED, TREE_CALLERS, TREE_CALLEES } TreeKind;

typedef struct {
    TreeKind kind;
    const bool *chosen; // by function, for callers and callees
    Recursion recursion;
    double threshold;   // a percentage of the whole tree
    uint32_t max_depth; // how many levels to show below each of the top nodes; 0 for all
    size_t most_lines;  // unless 0, the threshold rises, within reason, until the tree is as short
} TreeOptions;

void tree_view_print(const Screen *screen, const Profile *profile, const TreeOptions *options);
void tree_view_print_json(FILE *out, const Profile *profile, const TreeOptions *options);
