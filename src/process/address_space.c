#include "process/address_space.h"

static void release_all(RegionVector *regions) {
    VECTOR_FOR_EACH(region, regions)
        binary_release(region->binary);
    VECTOR_FREE(regions);
}

void address_space_deinit(AddressSpace *space) {
    release_all(&space->below);
    release_all(&space->above);
}

static void push_retained(RegionVector *regions, Region region) {
    region.noted = 0;
    binary_retain(region.binary);
    VECTOR_PUSH(regions, region);
}

void address_space_copy(AddressSpace *copy, const AddressSpace *original) {
    VECTOR_FOR_EACH(region, &original->below)
        push_retained(&copy->below, *region);
    VECTOR_FOR_EACH(region, &original->above)
        push_retained(&copy->above, *region);
}

static void move_last(RegionVector *from, RegionVector *to) {
    VECTOR_PUSH(to, VECTOR_LAST(from));
    from->count--;
}

void address_space_map(AddressSpace *space, Region region) {
    RegionVector *below = &space->below;
    RegionVector *above = &space->above;
    uint64_t start = region.code.start;
    uint64_t end = region.code.end;
    if (start >= end)
        return;
    while (below->count && VECTOR_LAST(below).code.end > start)
        move_last(below, above);
    while (above->count && VECTOR_LAST(above).code.end <= start)
        move_last(above, below);

    if (above->count && VECTOR_LAST(above).code.start < start) {
        push_retained(below, VECTOR_LAST(above));
        VECTOR_LAST(below).code.end = start;
    }
    push_retained(below, region);
    while (above->count && VECTOR_LAST(above).code.end <= end)
        binary_release(above->items[--above->count].binary);
    if (above->count && VECTOR_LAST(above).code.start < end) {
        Region *rest = &VECTOR_LAST(above);
        rest->offset += end - rest->code.start;
        rest->code.start = end;
    }
}

Region *address_space_find(const AddressSpace *space, uint64_t address) {
    const RegionVector *above = &space->above;
    const RegionVector *below = &space->below;
    Region *region;
    if (above->count && address >= VECTOR_LAST(above).code.start) {
        size_t higher = 0;
        for (size_t limit = above->count; higher < limit;) {
            size_t middle = higher + (limit - higher) / 2;
            if (above->items[middle].code.start > address)
                higher = middle + 1;
            else
                limit = middle;
        }
        region = &above->items[higher];
    } else {
        size_t count = COUNT_AT_MOST(below->items, below->count, code.start, address);
        region = count ? &below->items[count - 1] : nullptr;
    }
    return region && address < region->code.end ? region : nullptr;
}
