// Gathers an object's unwind data into the tables that the unwinder reads.
#pragma once

#include "object/finder.h"
#include "unwind/unwind.h"

typedef struct UnwindData UnwindData;

// Retains its arguments, of which `finder` may be null, and parses next to nothing up front. `id`
// is not 0, and differs from that of all other tables that the same rule cache has ever seen. One
// thread uses the result.
UnwindData *unwind_data_create(Object *object, Finder *finder, uint32_t id);
void unwind_data_destroy(UnwindData *data);
const UnwindTables *unwind_data_tables(const UnwindData *data);

// The link-time bounds of the function that holds `address`, as far as its FDE tells.
bool unwind_data_function(UnwindData *data, uint64_t address, uint64_t *start, uint64_t *end);
