#include "unwind/trail.h"

#include "unwind/cpu.h"

static inline bool holds_word(const StackCopy *copy, uint64_t place, size_t word_size,
                              uint64_t mask, uint64_t expected) {
    uint64_t word = 0;
    if (!stack_holds(copy, place, word_size))
        return false;
    memcpy(&word, copy->bytes.data + (place - copy->start), word_size);
    return (word & mask) == expected;
}

// Goes inwards from `end`, and gives the last frame before the first that has changed.
static inline __attribute__((always_inline)) const UnwindFrame *
check_inwards(const UnwindFrame *first, const UnwindFrame *end, const StackCopy *shared,
              size_t word_size, uint64_t code_mask) {
    const StackCopy copy = *shared;
    for (; end > first; end--) {
        const UnwindFrame *frame = end - 1;
        // Reading the return address twice is cheaper than a branch that cannot be predicted.
        uint64_t fp_mask = -(uint64_t)(frame->fp_offset != 0);
        uint64_t pc_place = frame->sp + (uint64_t)frame->pc_offset;
        uint64_t fp_place = (pc_place & ~fp_mask) | ((frame->sp + frame->fp_offset) & fp_mask);
        if (frame->pc_offset &&
            !(holds_word(&copy, pc_place, word_size, code_mask, frame->address + 1) &&
              holds_word(&copy, fp_place, word_size, fp_mask, frame->fp & fp_mask)))
            break;
    }
    return end;
}

Scout scout_on(const Trail *trail, uint64_t layout, Arch arch, const StackCopy *copy, uint64_t sp) {
    Scout scout = {};
    if (!layout || trail->layout != layout || trail->arch != arch)
        return scout;
    const UnwindFrame *first = trail->frames;
    const UnwindFrame *end = first + trail->count;
    while (end > first && !stack_spans(copy, end[-1].sp, 0))
        end--;
    // Where a frame has changed, a new one often ends at the same place.
    for (const UnwindFrame *frame = end; frame > first && stack_spans(copy, frame[-1].sp - 8, 0);
         frame--)
        prefetch(copy->bytes.data + (frame[-1].sp - 8 - copy->start));
    scout_fetch_ahead(&scout, copy, sp);
    uint64_t code_mask = cpu_of(arch)->code_mask;
    scout.at = arch_info(arch)->word_size == 8 ? check_inwards(first, end, copy, 8, code_mask)
                                               : check_inwards(first, end, copy, 4, code_mask);
    scout.end = end;
    return scout;
}

UnwindFrame *scout_follow(Scout *scout, UnwindFrame *frame, const UnwindFrame *last) {
    const UnwindFrame *at = scout->at;
    while (at < scout->end && at->sp < frame->sp)
        at++;
    if (at < scout->end && at->sp == frame->sp) {
        bool is_same = at->address == frame->address && at->fp == frame->fp;
        for (at++; is_same && at < scout->end && at->pc_offset && frame < last; at++)
            *++frame = *at;
    }
    scout->at = at;
    return frame;
}

void trail_record(Trail *trail, uint64_t layout, Arch arch, const UnwindResult *walk) {
    trail->layout = layout;
    trail->arch = arch;
    trail->count = (uint32_t)MIN(walk->count, COUNT_OF(trail->frames));
    memcpy(trail->frames, walk->frames + walk->count - trail->count,
           trail->count * sizeof *trail->frames);
}
