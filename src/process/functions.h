// The functions that a live process has loaded, by its symbol tables.
#pragma once

#include <sys/types.h>

#include "object/finder.h"

// `name` is raw text, demangled, and lasts for the call.
typedef void FunctionVisitor(uint64_t address, uint64_t size, const char *name);

// In order of run-time address, with one name for each function.
[[nodiscard]] Error *process_visit_functions(pid_t pid, Finder *finder, FunctionVisitor *visit);
