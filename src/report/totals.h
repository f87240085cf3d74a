// Self and total weight by function, file, line or any other property of a call or a thread.
// A sample counts once towards a total however often its stack holds that key.
#pragma once

#include "profile/profile.h"

typedef struct {
    uint64_t weight;
    uint64_t by_state[STATE_COUNT];
    uint64_t samples;
    double squares; // the sum of the samples' squared weights, for the variance
} Tally;

typedef struct {
    uint32_t key;
    Tally self, total;
} Total;

typedef VECTOR(Total) Totals;

// These give a row for each key below `key_count`, in order.
// `key_of_call` is by index in Names.calls. Calls of key 0 are left out, and row 0 instead has the
// samples with no stack.
Totals totals_by_call(const Profile *profile, const uint32_t *key_of_call, size_t key_count);
Totals totals_by_function(const Profile *profile, const uint32_t *key_of_function,
                          size_t key_count);

typedef enum {
    BY_FUNCTION,
    BY_FILE,
    BY_MODULE,
    BY_PROCESS,
    BY_THREAD,
    BY_CGROUP,
} Grouping;
typedef enum { ORDER_SELF, ORDER_TOTAL } TotalsOrder;

// The rows that have samples, heaviest first. A key is a row of the functions, modules, processes
// or threads; for a file its id in Names.text plus 1; for a cgroup its first process.
Totals totals_ranked(const Profile *profile, Grouping grouping, TotalsOrder order);

const char *grouping_name(Grouping grouping);
// Raw text.
const char *totals_key_name(const Profile *profile, Grouping grouping, uint32_t key);
