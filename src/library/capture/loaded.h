// The ELF objects that are loaded in this process, read where they lie. Async-signal-safe.
#pragma once

#include <link.h>

#include "object/build_id.h"
#include "unwind/rule.h"

typedef struct {
    uint64_t start, end;
    const struct link_map *map;
    const Elf64_Phdr *segments;
    size_t segment_count;
    uint64_t frame_header; // the run-time address of .eh_frame_hdr, or 0
} Loaded;

// False, with `object` zeroed, if no object holds `address`.
bool loaded_find(uint64_t address, Loaded *object);

static inline bool loaded_is_program(const Loaded *object) {
    return object->map && !object->map->l_name[0];
}

// Whether it is certain that the object will never be unloaded.
bool loaded_is_permanent(const Loaded *object);
Bytes loaded_build_id(const Loaded *object);
// The readable segment that holds `address`, or nothing.
Bytes loaded_segment(const Loaded *object, uint64_t address);
// Where the FDE for `address` is. 0 if there is none, or an empty one: the code then gives the
// rule.
uint64_t loaded_fde(const Loaded *object, uint64_t address);

// As rule_find, for a run-time pc that was interrupted or else is a return address. Outside all
// objects it still knows signal trampolines.
bool loaded_rule(const Loaded *object, uint64_t pc, bool is_interrupted, FullRule *rule);
