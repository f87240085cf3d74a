// Go's frames, from the sizes in its own table. Its DWARF is often stripped, and marks no roots.
#pragma once

#include "unwind/rule.h"

bool go_covers(const UnwindTables *tables, uint64_t address);
// The rule at an address that Go's table covers. False in a function that switches stacks.
bool go_rule_at(const UnwindTables *tables, uint64_t address, FullRule *rule);

typedef struct {
    GoFunction function;
    uint32_t size; // how far sp has moved since the function was entered
} GoFrame;

bool go_find_frame(const UnwindTables *tables, uint64_t address, GoFrame *frame);
// The frame's rule, if it is on the stack that it was called on.
void go_describe_frame(Arch arch, const GoFrame *frame, FullRule *rule);
// Whether it is this function of the package `runtime`.
bool go_is_named(const GoFunction *function, const char *name);
