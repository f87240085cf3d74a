#include "unwind/junk.h"

#include "unwind/evidence.h"
#include "unwind/roots.h"

enum { LOWEST_CODE = 1 << 16, SEARCHED_BYTES = 4096, LARGEST_FRAME = 1 << 20 };

// A word that merely lies in no known code may return to code that we were not told of.
static bool cannot_be_code(const Walk *walk, uint64_t pc) {
    return (pc < LOWEST_CODE && !walk_find_region(walk, pc)) || pc >> 56 ||
           (walk->sampled->arch == ARCH_AARCH64 && pc % 4);
}

static bool is_in_file_outside_go(const Walk *walk, uint64_t address) {
    const UnwindTables *tables = walk_tables(walk, walk_find_region(walk, address));
    return tables && !tables->go;
}

// The same walk, as it was with `count` frames.
static Walk walk_cut_to(const Walk *walk, size_t count, UnwindResult *result) {
    Walk cut = *walk;
    *result = (UnwindResult){walk->result->frames, count, count};
    cut.result = result;
    cut.region = walk_find_region(walk, walk_frame(&cut)->address);
    return cut;
}

// Whether the code shows that frame `number` did not call the one before it.
static bool is_false_caller(const Walk *walk, size_t number) {
    const UnwindFrame *frame = &walk->result->frames[number];
    if (frame->flags != FRAME_IS_CALLER || !is_in_file_outside_go(walk, frame->address) ||
        !is_in_file_outside_go(walk, frame[-1].address))
        return false;
    UnwindResult result;
    Walk callee = walk_cut_to(walk, number, &result);
    Search search;
    search_init(&search, &callee);
    return evidence_reach(&search, &(Caller){frame_pc(frame), frame->sp}, false) == REACH_NEVER;
}

static bool is_same_call(const UnwindFrame *a, const UnwindFrame *b) {
    return a->address == b->address && a->flags == b->flags && a[-1].address == b[-1].address &&
           a[-1].flags == b[-1].flags && a->sp - a[-1].sp == b->sp - b[-1].sp;
}

// How many frames come before the first false caller. Recursion makes few calls many times over.
static size_t count_real_frames(const Walk *walk) {
    enum { REMEMBERED_BITS = 5 };
    const UnwindFrame *examined[1 << REMEMBERED_BITS] = {};
    size_t count = 1;
    for (; count < walk->result->count; count++) {
        const UnwindFrame *frame = &walk->result->frames[count];
        const UnwindFrame **earlier =
            &examined[cache_home(frame->address << 16 ^ frame[-1].address, REMEMBERED_BITS)];
        if (!(*earlier && is_same_call(*earlier, frame)) && is_false_caller(walk, count))
            break;
        *earlier = frame;
    }
    return count;
}

// Whether a word of the stack returns to a frame which in turn has a caller.
static bool starts_chain(const Walk *walk, uint64_t pc, uint64_t place, uint64_t fp) {
    const CodeRegion *region = walk_find_region(walk, pc - 1);
    // On aarch64 it does not tell that frame's sp, but a frame record is sign enough.
    if (!walk_tables(walk, region) || walk->cpu->link_register != NO_REGISTER)
        return region && (!region->tables || fp - place < LARGEST_FRAME);
    UnwindFrame frames[2] = {{pc - 1, place + walk->arch->word_size, fp, FRAME_IS_CALLER}};
    UnwindResult result = {frames, COUNT_OF(frames), 1};
    Walk trial;
    const Registers unknown = {walk->sampled->arch};
    walk_init(&trial, walk->cache, walk->target, &unknown, &walk->stack.copy, &result);
    trial.region = region;
    return walk_run(&trial) == END_COMPLETE || (result.count > 1 && !is_false_caller(&trial, 1));
}

// A stack that was smashed, or that wrong data led astray, has real frames further up.
static bool has_only_junk_from(const Walk *walk, uint64_t start) {
    uint64_t below = 0;
    for (uint64_t place = start, word; place - start < SEARCHED_BYTES;
         place += walk->arch->word_size, below = word) {
        if (!stack_read_word(&walk->stack, place, &word))
            return place % STACK_PAGE_SIZE == 0; // the memory ends, and not just our copy of it
        if (word != below && starts_chain(walk, word & walk->cpu->code_mask, place, below))
            return false;
    }
    return true;
}

// Ends the walk after `count` frames, if the last of them is a coroutine's entry.
static bool end_at_entry(Walk *walk, size_t count) {
    UnwindResult result;
    Walk entry = walk_cut_to(walk, count, &result);
    const UnwindTables *tables = walk_tables(walk, entry.region);
    if (!tables)
        return false;
    CompactRule rule = walk_find_rule(&entry, tables);
    Caller junk;
    if ((rule.kind != RULE_FROM_SP && rule.kind != RULE_FROM_FP) ||
        walk_apply_compact(&entry, rule, &junk) != WALK_ON ||
        (count == walk->result->count && !cannot_be_code(walk, junk.pc)) ||
        !has_only_junk_from(walk, junk.sp) || !roots_confirm_cfa(&entry, rule, junk.sp))
        return false;
    walk->result->count = count;
    walk->result->top = junk.sp + SEARCHED_BYTES;
    return true;
}

StackEnd junk_trim(Walk *walk, StackEnd end) {
    size_t count = walk->result->count;
    // Truncated stacks are too common to examine. Junk that lasts to their end repeats itself.
    const UnwindFrame *last = walk_frame(walk);
    if (walk->stack.copy.reaches_top ||
        (end == END_TRUNCATED && (count == 1 || last->address != last[-1].address)))
        return end;
    size_t real = count_real_frames(walk);
    if (end == END_TRUNCATED && real == count)
        return end;
    return end_at_entry(walk, real) ? END_COMPLETE : end;
}
