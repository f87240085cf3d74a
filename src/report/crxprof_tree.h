// The call tree as crxprof draws it.
#pragma once

#include <stdio.h>

#include "profile/profile.h"

typedef struct {
    double threshold;   // in percent; smaller nodes are left out
    uint32_t max_depth; // levels shown, or 0 for all
    bool full_stack;    // keep the leading frames that every sample shares
} CrxprofStyle;

void crxprof_tree_print(FILE *out, const Profile *profile, const CrxprofStyle *style);
