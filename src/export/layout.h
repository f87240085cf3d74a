// One address space for all of a profile's processes, for formats that hold addresses.
//
// Each mapped part of a binary lies where the first process had it, unless something else is there.
#pragma once

#include "profile/profile.h"

// Addresses from here up to LAYOUT_FREE_END belong to no binary.
constexpr uint64_t LAYOUT_FREE_START = 0x100000000000;
constexpr uint64_t LAYOUT_FREE_END = 0x110000000000;

typedef struct {
    uint32_t module;
    uint64_t start, end;
    uint64_t offset; // of `start` in the file
    uint64_t bias;   // added to a frame's address
    bool is_mapped;  // otherwise the profile has no mapping for it, and it only spans its frames
} LayoutRegion;

typedef struct {
    VECTOR(LayoutRegion) regions; // row 0 means none
    uint32_t *region_of_frame;
} Layout;

void layout_init(Layout *layout, const Profile *profile);
void layout_deinit(Layout *layout);

static inline uint64_t layout_address(const Layout *layout, const Profile *profile,
                                      uint32_t frame) {
    return profile->frames.items[frame].address +
           layout->regions.items[layout->region_of_frame[frame]].bias;
}
