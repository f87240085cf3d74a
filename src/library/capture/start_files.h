// The compiler's start files put a little code without CFI into every object, which runs in dlopen
// and dlclose. It is so plain that following it is no guess. Async-signal-safe.
#pragma once

#include <link.h>

#include "unwind/rule.h"

// False if `pc` is not in that code, or `map` is null. The tables use run-time addresses.
bool start_files_rule(const struct link_map *map, const UnwindTables *tables, uint64_t pc,
                      bool is_interrupted, FullRule *rule);
