// A process's executable mappings at one moment.
#pragma once

#include "process/binary.h"

typedef struct {
    CodeRegion code;
    Binary *binary; // retained; null for generated code
    uint64_t offset;
    uint64_t time;
    uint32_t noted; // for the recorder: which profile has this mapping
} Region;

typedef VECTOR(Region) RegionVector;

// Sorted, and split at the latest change like an editor's gap buffer: programs map downwards and
// /proc lists upwards, and both then cost nothing per mapping. A zeroed space is empty.
typedef struct {
    RegionVector below; // ascending
    RegionVector above; // descending
} AddressSpace;

void address_space_deinit(AddressSpace *space);
// `copy` must be empty.
void address_space_copy(AddressSpace *copy, const AddressSpace *original);
// Replaces whatever the region overlaps, and retains its binary. Earlier pointers become invalid.
void address_space_map(AddressSpace *space, Region region);
Region *address_space_find(const AddressSpace *space, uint64_t address);
