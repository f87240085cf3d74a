#include "export/layout.h"

// Regions that collide move to between LAYOUT_FREE_END and here.
constexpr uint64_t MOVED_END = 0x200000000000;
constexpr size_t MOVED_ALIGNMENT = 2 * MIB;

// Orders by module, then by link-time address.
static __uint128_t key_of(uint32_t module, uint64_t address) {
    return (__uint128_t)module << 64 | address;
}

typedef struct {
    __uint128_t key;
    const Mapping *mapping;
    uint64_t size;
    uint32_t region;
} Part;

typedef VECTOR(Part) Parts;

static int compare_parts(const void *left, const void *right) {
    const Part *a = left;
    const Part *b = right;
    return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->mapping, b->mapping);
}

// The mapped parts of binaries, with those that overlap joined.
static void find_parts(const Profile *profile, Parts *parts) {
    VECTOR_FOR_EACH(mapping, &profile->mappings) {
        if (profile->modules.items[mapping->module].kind == MODULE_FILE &&
            mapping->end > mapping->start)
            VECTOR_PUSH(parts, (Part){key_of(mapping->module, mapping->start - mapping->bias),
                                      mapping, mapping->end - mapping->start});
    }
    VECTOR_SORT(parts, compare_parts);
    size_t kept = 0;
    VECTOR_FOR_EACH(part, parts) {
        Part *last = kept ? &parts->items[kept - 1] : nullptr;
        if (last && last->mapping->module == part->mapping->module &&
            part->key < last->key + last->size)
            last->size = MAX(last->size, (uint64_t)(part->key - last->key) + part->size);
        else
            parts->items[kept++] = *part;
    }
    parts->count = kept;
}

static int compare_starts(const void *left, const void *right) {
    const LayoutRegion *a = *(LayoutRegion *const *)left;
    const LayoutRegion *b = *(LayoutRegion *const *)right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a, b);
}

static void separate(Layout *layout) {
    SCOPED_VECTOR VECTOR(LayoutRegion *) sorted = {};
    VECTOR_FOR_EACH(region, &layout->regions) {
        if (region->is_mapped)
            VECTOR_PUSH(&sorted, region);
    }
    VECTOR_SORT(&sorted, compare_starts);
    uint64_t taken_to = 0;
    uint64_t spare = LAYOUT_FREE_END;
    for (size_t index = 0; index < sorted.count; index++) {
        LayoutRegion *region = sorted.items[index];
        if (region->start >= taken_to &&
            (region->end <= LAYOUT_FREE_START || region->start >= MOVED_END)) {
            taken_to = region->end;
            continue;
        }
        uint64_t shift = spare + region->start % MOVED_ALIGNMENT - region->start;
        region->start += shift;
        region->end += shift;
        region->bias += shift;
        spare = (region->end / MOVED_ALIGNMENT + 1) * MOVED_ALIGNMENT;
    }
}

static uint32_t mapped_region(Layout *layout, const Parts *parts, const Frame *frame) {
    __uint128_t wanted = key_of(frame->module, frame->address);
    size_t before = COUNT_AT_MOST(parts->items, parts->count, key, wanted);
    Part *part = before ? &parts->items[before - 1] : nullptr;
    if (!part || part->mapping->module != frame->module || wanted - part->key >= part->size)
        return 0;
    const Mapping *mapping = part->mapping;
    if (!part->region)
        part->region =
            VECTOR_PUSH(&layout->regions,
                        (LayoutRegion){frame->module, mapping->start, mapping->start + part->size,
                                       mapping->offset, mapping->bias, .is_mapped = true});
    return part->region;
}

void layout_init(Layout *layout, const Profile *profile) {
    *layout = (Layout){.region_of_frame = NEW_ARRAY(uint32_t, profile->frames.count)};
    VECTOR_EXTEND_TO(&layout->regions, 1);
    SCOPED_VECTOR Parts parts = {};
    find_parts(profile, &parts);
    SCOPED_FREE uint32_t *span_of_module = NEW_ARRAY(uint32_t, profile->modules.count);
    for (size_t id = 1; id < profile->frames.count; id++) {
        const Frame *frame = &profile->frames.items[id];
        layout->region_of_frame[id] = mapped_region(layout, &parts, frame);
        if (layout->region_of_frame[id] || !frame->module)
            continue;
        uint32_t *span = &span_of_module[frame->module];
        if (!*span)
            *span = VECTOR_PUSH(&layout->regions, (LayoutRegion){frame->module, frame->address});
        LayoutRegion *region = &layout->regions.items[*span];
        region->offset = region->start = MIN(region->start, frame->address);
        region->end = MAX(region->end, frame->address + 1);
        layout->region_of_frame[id] = *span;
    }
    separate(layout);
}

void layout_deinit(Layout *layout) {
    VECTOR_FREE(&layout->regions);
    free(TAKE(layout->region_of_frame));
}
