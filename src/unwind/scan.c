#include "unwind/scan.h"

#include "unwind/evidence.h"

enum { SCAN_WORDS = 1024 };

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

bool scan_past_copied_return(Walk *walk, Caller *caller) {
    enum { USUAL_ALIGNMENT = 64 };
    unsigned word_size = walk->arch->word_size;
    uint64_t aligned = caller->sp;
    uint64_t reach = MIN(aligned & -aligned, (uint64_t)USUAL_ALIGNMENT);
    for (uint64_t place = aligned, word; place < aligned + reach; place += word_size) {
        if (stack_read_word(&walk->stack, place, &word) && word == caller->pc)
            caller->sp = place + word_size;
    }
    return caller->sp != aligned;
}

StackEnd scan_for_caller(Search *search, unsigned trusted_words) {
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
            scan_past_copied_return(walk, caller);
        end = search_put_on_trial(search, caller);
    }
    return end;
}
