// One walk up a stack. Its state is the frames found so far: it follows only pc, sp and fp, and
// works out the other registers for the rare rule that needs them.
#pragma once

#include "unwind/cache.h"
#include "unwind/cpu.h"

// A step that leaves the walk going. Any other value is a StackEnd.
#define WALK_ON END_COUNT

typedef struct {
    UnwindCache *cache;
    const UnwindTarget *target;
    const ArchInfo *arch;
    const Cpu *cpu;
    StackReader stack;
    Scout scout;
    UnwindResult *result;
    const CodeRegion *region; // of the newest frame, or null
    const Registers *sampled;
    Registers registers; // of frame number `registers_frame`
    size_t registers_frame;
    unsigned descents; // steps that did not move up the stack
    unsigned trials;   // of guessed callers
} Walk;

typedef struct {
    uint64_t pc, sp, fp;
} Caller;

static inline UnwindFrame *walk_frame(const Walk *walk) {
    return &walk->result->frames[walk->result->count - 1];
}

static inline const CodeRegion *walk_find_region(const Walk *walk, uint64_t address) {
    const CodeRegion *region = walk->region;
    if (LIKELY(region && address - region->start < region->end - region->start))
        return region;
    return walk->target->find(walk->target->context, address);
}

// The region's tables, if it has some for the walk's CPU.
static inline const UnwindTables *walk_tables(const Walk *walk, const CodeRegion *region) {
    return region && region->tables && region->tables->arch == walk->sampled->arch ? region->tables
                                                                                   : nullptr;
}

void walk_init(Walk *walk, UnwindCache *cache, const UnwindTarget *target,
               const Registers *registers, const StackCopy *stack, UnwindResult *result);
// Adds the newest frame's caller, unless that is no code or there is no room.
StackEnd walk_push(Walk *walk, uint64_t pc, uint64_t sp, uint64_t fp, uint8_t flags);
// The newest frame's rule, given its region's tables.
CompactRule walk_find_rule(Walk *walk, const UnwindTables *tables);
// Finds the newest frame's caller by a rule from sp or fp, and gives WALK_ON if it can.
StackEnd walk_apply_compact(Walk *walk, CompactRule rule, Caller *caller);
// All registers of a frame that can be recovered.
const Registers *walk_registers(Walk *walk, size_t number);
// Goes on from the newest frame to the end.
StackEnd walk_run(Walk *walk);
