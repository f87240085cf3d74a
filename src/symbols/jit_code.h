// What a runtime says of its generated code, in a perf map or a jitdump.
#pragma once

#include "base/string_table.h"
#include "symbols/code_history.h"

typedef struct {
    uint64_t offset; // in its function
    const char *file;
    uint32_t line;
} JitLine;

// Zeroed, it is empty.
typedef struct {
    CodeHistory history;
    VECTOR(JitLine) lines;
    Strings texts;
    Map by_index; // a jitdump's numbers for its functions
    struct {
        uint64_t address;
        size_t first, count;
    } coming_lines; // these precede their function
    uint64_t line_shift;
    bool has_header, swapped, untimed, damaged;
} JitCode;

void jit_code_deinit(JitCode *code);

// The files grow, so each reader takes the whole entries at the start of `bytes`, and returns how
// many bytes those are. The next call goes on from there.
typedef size_t JitReader(JitCode *code, Bytes bytes);
JitReader jit_code_read_map;
JitReader jit_code_read_dump;

// Leaves `call` alone, and returns false, if no code is known there.
bool jit_code_find(JitCode *code, NameQuery query, NamedCall *call, bool *contested);
