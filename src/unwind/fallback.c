#include "unwind/fallback.h"

#include "unwind/evidence.h"
#include "unwind/go.h"
#include "unwind/roots.h"

enum { SCAN_WORDS = 1024, SMALL_FRAME_WORDS = 48, TRIAL_LIMIT = 12 };

// An attempt that found no caller.
#define DECLINED ((StackEnd)(WALK_ON + 1))

static bool find_caller(Search *search, CompactRule rule, Caller *caller) {
    StackEnd end = walk_apply_compact(search->walk, rule, &caller->pc, &caller->sp, &caller->fp);
    search->ran_out |= end == END_TRUNCATED;
    return end == WALK_ON;
}

static StackEnd push(Search *search, const Caller *caller, uint8_t method) {
    return walk_push(search->walk, caller->pc, caller->sp, caller->fp, FRAME_IS_CALLER | method);
}

// Keeps the caller only if the stack goes on from there to a root.
static StackEnd put_on_trial(Search *search, const Caller *caller) {
    Walk *walk = search->walk;
    if (walk->trials == TRIAL_LIMIT)
        return DECLINED;
    walk->trials++;
    size_t count = walk->result->count;
    const CodeRegion *region = walk->region;
    StackEnd end = push(search, caller, FRAME_GUESSED);
    if (end == WALK_ON)
        end = walk_run(walk);
    if (end == END_COMPLETE)
        return end;
    search->ran_out |= end == END_TRUNCATED;
    walk->result->count = count;
    walk->region = region;
    walk->registers_frame = 0;
    return DECLINED;
}

static StackEnd try_certain_rule(Search *search, CompactRule rule) {
    Caller caller;
    uint64_t entry;
    if (!find_caller(search, rule, &caller))
        return DECLINED;
    bool is_by_pointer = rule.fp_offset && caller.sp + (uint64_t)rule.fp_offset == search->frame.fp;
    // An interpreter may push a return address and jump, so a JIT's need not follow a call.
    if (evidence_call(search, caller.pc, false, &entry) == CALL_NONE)
        return DECLINED;
    return push(search, &caller, is_by_pointer ? FRAME_BY_POINTER : FRAME_GUESSED);
}

static StackEnd try_doubtful_rule(Search *search, CompactRule rule, Reach least) {
    Caller caller;
    if (!find_caller(search, rule, &caller))
        return DECLINED;
    Reach reach = evidence_reach(search, &caller, true);
    if (reach == REACH_SURELY)
        return push(search, &caller, FRAME_GUESSED);
    return reach >= least ? put_on_trial(search, &caller) : DECLINED;
}

static StackEnd try_frame_pointer(Search *search) {
    enum { LARGEST_FRAME = 8 << 20 };
    const UnwindFrame *frame = &search->frame;
    Walk *walk = search->walk;
    CompactRule rule = frame_pointer_rule(search->code.arch);
    if (frame->fp - frame->sp > LARGEST_FRAME || frame->fp % walk->arch->word_size)
        return DECLINED;
    // Between a prologue's push and its move, the frame record is there but fp is not yet set.
    uint64_t top;
    Caller caller;
    if (!search->is_caller && stack_read_word(&walk->stack, frame->sp, &top) && top == frame->fp) {
        rule.kind = RULE_FROM_SP;
        if (find_caller(search, rule, &caller) &&
            evidence_reach(search, &caller, false) != REACH_NEVER)
            return push(search, &caller, FRAME_BY_POINTER);
        rule.kind = RULE_FROM_FP;
    }
    if (!find_caller(search, rule, &caller) ||
        evidence_reach(search, &caller, false) == REACH_NEVER)
        return DECLINED;
    return push(search, &caller, FRAME_BY_POINTER);
}

// Whether a direct call goes to code near this frame's that has no unwind data either.
static bool calls_kin(Search *search, uint64_t return_address) {
    uint64_t entry;
    const CodeRegion *region = search->code.region;
    return evidence_call(search, return_address, true, &entry) == CALL_DIRECT &&
           entry - region->start < region->end - region->start &&
           !cache_full_rule(search->walk->cache, search->tables, entry - region->bias);
}

// Whether a call that cannot be followed may be taken on trust, given the rest of the stack.
static bool is_plausible(Search *search, const Caller *caller, Reach reach) {
    // A function that realigns the stack has a copy of its return address.
    if (caller->pc == frame_pc(&search->frame))
        return false;
    return reach == REACH_MAYBE || (reach == REACH_PERHAPS && calls_kin(search, caller->pc));
}

// A function that realigns its stack pushes a copy of its return address at the new place. The
// caller's frame begins above the original, which is at most the alignment further up.
static void pass_copied_return_address(Walk *walk, Caller *caller) {
    enum { USUAL_ALIGNMENT = 64 };
    unsigned word_size = walk->arch->word_size;
    uint64_t aligned = caller->sp;
    uint64_t reach = MIN(aligned & -aligned, (uint64_t)USUAL_ALIGNMENT);
    for (uint64_t place = aligned, word; place < aligned + reach; place += word_size) {
        if (stack_read_word(&walk->stack, place, &word) && word == caller->pc)
            caller->sp = place + word_size;
    }
}

// Old return addresses lie about in a frame's unused slots. So one whose call provably leads here
// wins over all others, and those that are only plausible must be among the first `trusted_words`.
static StackEnd scan(Search *search, unsigned trusted_words) {
    Walk *walk = search->walk;
    unsigned word_size = walk->arch->word_size;
    Caller candidates[TRIAL_LIMIT / 2];
    size_t count = 0;
    for (unsigned words = 0; words < SCAN_WORDS && count < COUNT_OF(candidates); words++) {
        uint64_t place = search->frame.sp + words * word_size;
        Caller caller = {.sp = place + word_size, .fp = search->frame.fp};
        bool is_far =
            walk->stack.copy.bytes.size && !stack_holds(&walk->stack.copy, place, word_size);
        if ((is_far && words >= trusted_words) || !stack_read_word(&walk->stack, place, &caller.pc))
            break;
        caller.pc &= walk->cpu->code_mask;
        Reach reach = evidence_reach(search, &caller, true);
        if (reach == REACH_SURELY) {
            candidates[0] = caller;
            count = 1;
            break;
        }
        if (reach == REACH_AT_SOME_DEPTH ||
            (words < trusted_words && is_plausible(search, &caller, reach)))
            candidates[count++] = caller;
    }
    StackEnd end = DECLINED;
    for (Caller *caller = candidates; caller < candidates + count && end == DECLINED; caller++) {
        if (caller->fp >= search->frame.sp && caller->fp < caller->sp) // it is this frame's own
            stack_read_word(&walk->stack, caller->fp, &caller->fp);
        if (!trusted_words) // the code moves its stack pointer in a way that cannot be followed
            pass_copied_return_address(walk, caller);
        end = put_on_trial(search, caller);
    }
    return end;
}

// The rule at a function's first instruction, and all through a leaf that keeps no frame.
static CompactRule entry_rule(const Walk *walk) {
    int pushed = walk->cpu->link_register == NO_REGISTER ? walk->arch->word_size : 0;
    return (CompactRule){RULE_FROM_SP, (unsigned)pushed, (int16_t)-pushed};
}

static StackEnd search_file_code(Search *search) {
    CompactRule rule;
    Certainty certainty = TRACE_NO_RETURN;
    evidence_rule(search, &rule, &certainty);
    StackEnd end = certainty == TRACE_CERTAIN ? try_certain_rule(search, rule) : DECLINED;
    if (end != DECLINED)
        return end;
    if (roots_hold_frame(search->walk))
        return END_COMPLETE;
    if (certainty == TRACE_CERTAIN)
        return search->ran_out ? END_TRUNCATED : scan(search, SMALL_FRAME_WORDS);
    if (certainty == TRACE_LOST_SP)
        return scan(search, 0);
    // A function that keeps a frame pointer has set it by the time it makes a call.
    bool has_rule = certainty == TRACE_DOUBTFUL;
    if (has_rule)
        end = try_doubtful_rule(search, rule, search->is_caller ? REACH_SURELY : REACH_PERHAPS);
    if (end == DECLINED)
        end = try_frame_pointer(search);
    if (end == DECLINED && has_rule && search->is_caller)
        end = try_doubtful_rule(search, rule, REACH_PERHAPS);
    return end == DECLINED ? scan(search, SMALL_FRAME_WORDS) : end;
}

// HotSpot's interpreter moves its caller's sp down to make room for locals, and keeps the old one
// just below its frame record. This says by how much.
static uint32_t interpreters_extension(const Search *search) {
    enum { LARGEST_EXTENSION = 4096 };
    const Walk *walk = search->walk;
    unsigned word_size = walk->arch->word_size;
    uint64_t sp = search->frame.sp;
    uint64_t old_sp;
    if (!search->is_caller || walk_frame(walk)[-1].fp + 2 * word_size != sp ||
        walk_tables(walk, walk_find_region(walk, walk_frame(walk)[-1].address)) ||
        !stack_read_word(&walk->stack, sp - 3 * word_size, &old_sp))
        return 0;
    return old_sp - sp < LARGEST_EXTENSION && old_sp % word_size == 0 ? (uint32_t)(old_sp - sp) : 0;
}

// Some JITs keep no frame pointers, and then fp would lead past their frames to an outer one.
static StackEnd search_other_code(Search *search) {
    CompactRule rule = entry_rule(search->walk);
    Certainty certainty = TRACE_DOUBTFUL;
    evidence_rule(search, &rule, &certainty);
    StackEnd end = DECLINED;
    if (certainty == TRACE_CERTAIN) {
        CompactRule extended = rule;
        extended.cfa_offset += rule.kind == RULE_FROM_SP ? interpreters_extension(search) : 0;
        end = try_certain_rule(search, extended);
        if (end == DECLINED && extended.cfa_offset != rule.cfa_offset)
            end = try_certain_rule(search, rule);
    } else if (certainty == TRACE_DOUBTFUL && !search->is_caller) {
        end = try_doubtful_rule(search, rule, REACH_PERHAPS);
    }
    return end == DECLINED ? try_frame_pointer(search) : end;
}

StackEnd fallback_scan(Walk *walk, StackEnd otherwise) {
    Search search;
    search_init(&search, walk);
    StackEnd end = scan(&search, 0);
    return end == DECLINED ? otherwise : end;
}

StackEnd fallback_step(Walk *walk) {
    Search search;
    search_init(&search, walk);
    if (search.tables && go_covers(search.tables, search.frame.address - walk->region->bias))
        return go_step_across_stacks(walk);
    StackEnd end = search.tables ? search_file_code(&search) : search_other_code(&search);
    return end != DECLINED ? end : search.ran_out ? END_TRUNCATED : END_BROKEN;
}
