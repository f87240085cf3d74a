// The pieces that every call tree on a screen is made of.
#pragma once

#include "report/call_tree.h"
#include "report/screen.h"

// The titles and the values of the columns before a name: total, self if wanted, and the states
// of a wall-clock profile. They give their width.
size_t tree_print_titles(const Screen *screen, const Profile *profile, bool with_self);
size_t tree_print_shares(const Screen *screen, const Profile *profile, const CallNode *node,
                         bool with_self);

// A node's name and what is special about it.
size_t tree_print_name(const Screen *screen, const Profile *profile, const CallNode *node,
                       size_t room);

// The lines that lead to a node. By level, whether that ancestor has a later sibling.
typedef VECTOR(bool) Branches;
size_t tree_print_branches(const Screen *screen, const Branches *branches, bool at_fork);
// How many of them the screen has room for.
size_t tree_most_levels(const Screen *screen);
