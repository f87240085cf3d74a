// The names that a capture carries: its symbol table, its kallsyms and its JITMAP frames. They may
// come after the samples, so they are put on a profile once that is finished.
#pragma once

#include "base/cursor.h"
#include "format/sysprof.h"
#include "profile/profile.h"

// Spread addresses lie between SYSPROF_JITMAP_MARK and this.
constexpr uint64_t SYSPROF_TOKENS_END = SYSPROF_JITMAP_MARK + (UINT64_C(1) << 36);

typedef struct {
    Buffer contents;
    bool is_whole;
} EmbeddedFile;

// Zeroed, it is empty.
typedef struct {
    EmbeddedFile symbols, kallsyms;
    Strings jit_names;
    Map jit_name_of_address;
} SysprofNames;

void sysprof_names_deinit(SysprofNames *names);

// Both take the body of a frame.
void sysprof_names_add_chunk(SysprofNames *names, Cursor *body);
void sysprof_names_add_jitmap(SysprofNames *names, Cursor *body);
// What to put in a call chain for `address`. JITMAP's addresses are consecutive numbers, and are
// spread out so that stepping back from a return address does not lead to a neighbour.
uint64_t sysprof_names_spread(uint64_t address);

// A name from the capture replaces a different one from this machine's files.
void sysprof_names_apply(SysprofNames *names, bool swapped, Profile *profile);
