#include "record/stitch.h"

enum {
    MATCHING_FRAMES = 3,
    // One sighting cannot show that a frame has a second caller.
    LEAST_SIGHTINGS = 8,
    LINK_LIMIT = 1 << 18,
};

void stitcher_deinit(Stitcher *stitcher) {
    VECTOR_FREE(&stitcher->links);
    map_deinit(&stitcher->by_frame);
}

static uint64_t key_of(uint64_t owner, const UnwindFrame *frame) {
    return hash_pair(hash_pair(owner, frame->address), frame->sp);
}

static const StitchLink *find(const Stitcher *stitcher, uint64_t owner, const UnwindFrame *frame) {
    uint64_t number = map_get(&stitcher->by_frame, key_of(owner, frame));
    return number ? &stitcher->links.items[number - 1] : nullptr;
}

static bool is_same(const UnwindFrame *a, const UnwindFrame *b) {
    return a->address == b->address && a->sp == b->sp;
}

// The innermost frame is left out: it differs from sample to sample.
static void learn(Stitcher *stitcher, uint64_t owner, const UnwindResult *walk) {
    if (stitcher->links.count + walk->count > LINK_LIMIT) {
        stitcher->links.count = 0;
        map_clear(&stitcher->by_frame);
    }
    for (size_t i = 1; i + (walk->end != END_COMPLETE) < walk->count; i++) {
        UnwindFrame caller = i + 1 < walk->count ? walk->frames[i + 1] : (UnwindFrame){};
        uint64_t *number = map_at(&stitcher->by_frame, key_of(owner, &walk->frames[i]));
        if (!*number)
            *number = VECTOR_PUSH(&stitcher->links, (StitchLink){caller}) + 1;
        StitchLink *link = &stitcher->links.items[*number - 1];
        link->ambiguous |= !is_same(&link->caller, &caller);
        link->sightings += link->sightings < LEAST_SIGHTINGS;
    }
}

static bool outermost_frames_match(const Stitcher *stitcher, uint64_t owner,
                                   const UnwindResult *walk) {
    if (walk->count <= MATCHING_FRAMES)
        return false;
    for (size_t i = walk->count - MATCHING_FRAMES; i + 1 < walk->count; i++) {
        const StitchLink *link = find(stitcher, owner, &walk->frames[i]);
        if (!link || !is_same(&link->caller, &walk->frames[i + 1]))
            return false;
    }
    return true;
}

static bool extend_to_root(const Stitcher *stitcher, uint64_t owner, UnwindResult *walk) {
    for (;;) {
        const StitchLink *link = find(stitcher, owner, &walk->frames[walk->count - 1]);
        if (!link || link->ambiguous || link->sightings < LEAST_SIGHTINGS)
            return false;
        if (!link->caller.sp)
            return true;
        if (walk->count == walk->capacity)
            return false;
        walk->frames[walk->count++] = link->caller;
        walk->flags |= link->caller.flags;
        walk->top = MAX(walk->top, link->caller.sp);
    }
}

bool stitcher_complete(Stitcher *stitcher, uint64_t owner, UnwindResult *walk) {
    bool matches = walk->end == END_TRUNCATED && outermost_frames_match(stitcher, owner, walk);
    learn(stitcher, owner, walk);
    UnwindResult longer = *walk;
    if (!matches || !extend_to_root(stitcher, owner, &longer))
        return false;
    *walk = longer;
    walk->end = END_COMPLETE;
    return true;
}
