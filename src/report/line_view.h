// A function's source with the cost of each line, then the same for the code inlined into it.
#pragma once

#include "report/screen.h"
#include "report/source_text.h"

typedef struct {
    const bool *chosen; // by function
    SourceFiles *sources;
    double threshold; // the least share of the chosen functions for an inlined one's own code
} LineOptions;

// Both fail if the functions have no line numbers.
[[nodiscard]] Error *line_view_print(const Screen *screen, const Profile *profile,
                                     const LineOptions *options);
[[nodiscard]] Error *line_view_print_json(FILE *out, const Profile *profile,
                                          const LineOptions *options);
