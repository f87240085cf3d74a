// The functions that gained and lost time.
#pragma once

#include "report/diff.h"
#include "report/screen.h"
#include "report/totals.h"

typedef struct {
    TotalsOrder order; // which weight is compared
    double threshold;  // changes under this percentage of the old total are left out
    size_t limit;
    size_t noise_limit; // of the rows within noise, in text
} DiffViewOptions;

void diff_view_print(const Screen *screen, const Diff *diff, const DiffViewOptions *options);
// `regression` is what diff_find_regression gave.
void diff_view_print_json(FILE *out, const Diff *diff, const DiffViewOptions *options,
                          const Error *regression);
