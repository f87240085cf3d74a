// The machine code of one region, from its file or else from the target's memory.
#pragma once

#include "unwind/cpu.h"

typedef struct {
    const UnwindTarget *target;
    const CodeRegion *region;
    CodeRegion whole; // for code_init_whole
    Arch arch;
    // What was read last. It may point into `copy`, so a Code that was used is not to be copied.
    uint64_t window_start;
    Bytes window;
    uint8_t copy[256];
} Code;

void code_init(Code *code, const UnwindTarget *target, const CodeRegion *region, Arch arch);
// For a binary on its own, at the addresses of its tables. code_call_before needs a target.
void code_init_whole(Code *code, const UnwindTables *tables);
// The bytes at a run-time address: enough for an instruction, unless the region ends sooner.
Bytes code_bytes(Code *code, uint64_t address);
Instruction code_decode(Code *code, uint64_t address);

typedef enum { CALL_NONE, CALL_UNREADABLE, CALL_INDIRECT, CALL_DIRECT } CallKind;

// What kind of call ends at `address`, and where a direct one leads.
CallKind code_call_before(Code *code, uint64_t address, uint64_t *target);
