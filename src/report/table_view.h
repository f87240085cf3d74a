// Ranked lists of functions, files, modules, processes, threads and cgroups.
#pragma once

#include "report/json_output.h"
#include "report/screen.h"
#include "report/totals.h"

typedef struct {
    Grouping grouping;
    TotalsOrder order;
    double threshold; // rows whose total is a smaller percentage are left out
    size_t limit;
    bool is_excerpt; // says nothing of the rows that are left out
} TableOptions;

void table_print(const Screen *screen, const Profile *profile, const TableOptions *options);
void table_print_json(FILE *out, const Profile *profile, const TableOptions *options);

// What a row of totals_ranked stands for.
void table_print_key(const Screen *screen, const Profile *profile, Grouping grouping, uint32_t key,
                     size_t room);
void table_put_key(json_object *record, const Profile *profile, Grouping grouping, uint32_t key);
// The weights of any row in JSON.
void table_put_weights(json_object *record, const Profile *profile, uint64_t self, uint64_t total,
                       const uint64_t by_state[STATE_COUNT]);
