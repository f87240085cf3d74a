// Two profiles side by side: their functions matched across builds, and what changed by more than
// sampling can explain.
#pragma once

#include "profile/profile.h"

typedef enum { DIFF_OLD, DIFF_NEW, DIFF_SIDES } DiffSide;

typedef struct {
    double weight[DIFF_SIDES]; // the new one is already scaled
    double noise;              // sampling alone hardly ever makes a larger difference
} Change;

typedef struct {
    const char *name; // raw text, without hashes and compilers' suffixes
    bool kernel;
    Change self, total;
} DiffRow;

typedef struct {
    const Profile *profiles[DIFF_SIDES];
    bool normalized;
    double scale;                          // of the new weights; 1 unless normalized
    Change whole;                          // of all samples
    VECTOR(DiffRow) rows;                  // row 0 is for samples with no stack
    uint32_t *row_of_function[DIFF_SIDES]; // matching functions share a row
    // A line of folded text, or a long sleep, counts as a sample for each of its intervals.
    bool summed[DIFF_SIDES];
    Strings text;
} Diff;

// Normalizing scales the new profile to the old one's total, so that shares are compared.
// It is done unasked if only one has bare counts. Without it, different kinds of event are refused.
// The profiles must outlive the diff, which may be deinitialized after a failure too.
[[nodiscard]] Error *diff_init(Diff *diff, const Profile *old, const Profile *new, bool normalize);
void diff_deinit(Diff *diff);

static inline double change_gain(const Change *change) {
    return change->weight[DIFF_NEW] - change->weight[DIFF_OLD];
}

static inline bool change_is_noise(const Change *change) {
    return change_gain(change) <= change->noise && -change_gain(change) <= change->noise;
}

// The gain as a percentage of the old profile's total.
static inline double diff_percent(const Diff *diff, const Change *change) {
    return 100 * change_gain(change) / diff->whole.weight[DIFF_OLD];
}

// A slowdown often shows in the self weight of a helper that everything calls. This finds the
// smallest function that holds most of it with its callees, if that is another; else null.
const DiffRow *diff_find_slower_caller(const Diff *diff);

// Says what gained more than `percent` of the old total, beyond noise: a function's self weight,
// or else the whole. null if nothing did.
[[nodiscard]] Error *diff_find_regression(const Diff *diff, double percent);
