#include "unwind/fallback.h"

#include "unwind/evidence.h"
#include "unwind/go.h"
#include "unwind/go_switch.h"
#include "unwind/roots.h"
#include "unwind/scan.h"

enum { SMALL_FRAME_WORDS = 48 };

static StackEnd try_certain_rule(Search *search, CompactRule rule) {
    Caller caller;
    uint64_t entry;
    if (!search_apply(search, rule, &caller))
        return DECLINED;
    bool is_by_pointer = rule.fp_offset && caller.sp + (uint64_t)rule.fp_offset == search->frame.fp;
    // An interpreter may push a return address and jump, so a JIT's need not follow a call.
    if (evidence_call(search, caller.pc, false, &entry) == CALL_NONE)
        return DECLINED;
    return search_accept(search, &caller, is_by_pointer ? FRAME_BY_POINTER : FRAME_GUESSED);
}

static StackEnd try_doubtful_rule(Search *search, CompactRule rule, Reach least) {
    Caller caller;
    if (!search_apply(search, rule, &caller) ||
        (!rule.return_offset && evidence_has_returned_to(search, caller.pc)))
        return DECLINED;
    Reach reach = evidence_reach(search, &caller, true);
    if (reach == REACH_SURELY)
        return search_accept(search, &caller, FRAME_GUESSED);
    return reach >= least ? search_put_on_trial(search, &caller) : DECLINED;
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
        if (search_apply(search, rule, &caller) &&
            evidence_reach(search, &caller, false) != REACH_NEVER)
            return search_accept(search, &caller, FRAME_BY_POINTER);
        rule.kind = RULE_FROM_FP;
    }
    if (!search_apply(search, rule, &caller) ||
        evidence_reach(search, &caller, false) == REACH_NEVER)
        return DECLINED;
    return search_accept(search, &caller, FRAME_BY_POINTER);
}

static StackEnd try_realigned_rule(Search *search, CompactRule rule) {
    Caller caller;
    return search_apply(search, rule, &caller) &&
                   evidence_reach(search, &caller, true) >= REACH_PERHAPS &&
                   scan_past_copied_return(search->walk, &caller)
               ? search_put_on_trial(search, &caller)
               : DECLINED;
}

// Whether one of the top two words may be the return address, and fp thus an outer function's.
static bool may_be_frameless(Search *search) {
    unsigned word_size = search->walk->arch->word_size;
    for (unsigned words = 1; words <= 2; words++) {
        Caller caller;
        if (search_apply(search,
                         (CompactRule){RULE_FROM_SP, words * word_size, (int16_t)-word_size},
                         &caller) &&
            caller.sp <= search->frame.fp && evidence_reach(search, &caller, true) >= REACH_MAYBE)
            return true;
    }
    return false;
}

// `rule` takes indirect jumps for tail calls. They may be switches, which gives a second one.
static StackEnd try_doubtful_exits(Search *search, CompactRule rule) {
    if (!search->is_caller && evidence_has_left_stack(search))
        return END_BROKEN;
    CompactRule rules[] = {rule, rule};
    Certainty unused;
    evidence_rule(search, true, &rules[1], &unused);
    size_t count = rules_equal(rules[0], rules[1]) ? 1 : 2;
    StackEnd end = DECLINED;
    for (size_t index = 0; index < count && end == DECLINED; index++)
        end = try_doubtful_rule(search, rules[index], REACH_SURELY);
    // A function that keeps a frame pointer has set it by the time it makes a call.
    if (end == DECLINED && search->is_caller && !may_be_frameless(search))
        end = try_frame_pointer(search);
    for (size_t index = 0; index < count && end == DECLINED; index++)
        end = try_doubtful_rule(search, rules[index], REACH_PERHAPS);
    return end == DECLINED && !search->is_caller ? try_frame_pointer(search) : end;
}

// A function that never returns may have only just been entered. A word on top of the stack is
// likelier to be left over than the link register is.
static StackEnd try_without_exit(Search *search) {
    CompactRule rule = entry_rule(search->code.arch);
    StackEnd end =
        search->is_caller
            ? DECLINED
            : try_doubtful_rule(search, rule, rule.return_offset ? REACH_SURELY : REACH_PERHAPS);
    return end == DECLINED && !may_be_frameless(search) ? try_frame_pointer(search) : end;
}

static StackEnd search_file_code(Search *search) {
    CompactRule rule;
    Certainty certainty = TRACE_NO_RETURN;
    evidence_rule(search, false, &rule, &certainty);
    StackEnd end = certainty == TRACE_CERTAIN ? try_certain_rule(search, rule) : DECLINED;
    if (end != DECLINED)
        return end;
    if (roots_hold_frame(search->walk))
        return END_COMPLETE;
    if (certainty == TRACE_CERTAIN)
        return search->ran_out ? END_TRUNCATED : scan_for_caller(search, SMALL_FRAME_WORDS);
    if (certainty == TRACE_REALIGNED)
        return try_realigned_rule(search, rule);
    if (certainty == TRACE_LOST_SP)
        return scan_for_caller(search, 0);
    end = certainty == TRACE_DOUBTFUL ? try_doubtful_exits(search, rule) : try_without_exit(search);
    return end == DECLINED ? scan_for_caller(search, SMALL_FRAME_WORDS) : end;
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
    CompactRule rule = entry_rule(search->code.arch);
    Certainty certainty = TRACE_DOUBTFUL;
    evidence_rule(search, false, &rule, &certainty);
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
    StackEnd end = scan_for_caller(&search, 0);
    return end == DECLINED ? otherwise : end;
}

StackEnd fallback_step(Walk *walk) {
    if (walk->region && walk->region->is_detour)
        return END_BROKEN;
    Search search;
    search_init(&search, walk);
    if (search.tables && go_covers(search.tables, search.frame.address - walk->region->bias))
        return go_step_across_stacks(walk);
    StackEnd end = search.tables ? search_file_code(&search) : search_other_code(&search);
    return end != DECLINED ? end : search.ran_out ? END_TRUNCATED : END_BROKEN;
}
