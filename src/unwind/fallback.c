#include "unwind/fallback.h"

#include "base/map.h"
#include "unwind/fde.h"
#include "unwind/go.h"
#include "unwind/roots.h"
#include "unwind/trace.h"

enum { SCAN_WORDS = 1024, SMALL_FRAME_WORDS = 48, TRIAL_LIMIT = 12 };

// An attempt that found no caller.
#define DECLINED ((StackEnd)(WALK_ON + 1))

// The frame whose caller is sought.
typedef struct {
    Walk *walk;
    UnwindFrame frame;
    bool is_caller;
    const UnwindTables *tables;
    Code code;
    bool ran_out; // some attempt needed bytes that we do not have
} Search;

typedef struct {
    uint64_t pc, sp, fp;
} Caller;

// What a trace found, in the shape of a rule so that the cache can keep it.
typedef struct {
    CompactRule rule;
    unsigned verdict;
} Finding;

static bool recall(const Search *search, uint64_t key, Finding *finding) {
    const CacheSlot *slot = cache_probe(search->walk->cache, key);
    *finding = (Finding){slot->rule, slot->rule.kind >> 4};
    finding->rule.kind &= 15;
    return slot->key;
}

static void remember(const Search *search, uint64_t key, Finding finding) {
    finding.rule.kind |= finding.verdict << 4;
    cache_put(search->walk->cache, key, finding.rule);
}

static uint64_t key_of_frame(const Search *search) {
    return cache_key(search->tables, search->frame.address - search->code.region->bias);
}

static Finding trace_frame(Search *search) {
    Finding finding = {0};
    uint64_t key = search->tables ? hash_pair(key_of_frame(search), 0) : 0;
    if (key && recall(search, key, &finding))
        return finding;
    finding.verdict =
        trace_to_return(&search->code, frame_pc(&search->frame), search->is_caller, &finding.rule);
    if (key)
        remember(search, key, finding);
    return finding;
}

// Whether a call to `entry` can lead to this frame, and with how much more on the stack.
static Finding trace_callee(Search *search, uint64_t entry) {
    const CodeRegion *region = walk_find_region(search->walk, entry);
    const UnwindTables *tables = walk_tables(search->walk, region);
    if (!search->tables || !tables)
        return (Finding){.verdict = REACH_MAYBE};
    Finding finding = {0};
    uint64_t key = hash_pair(key_of_frame(search), cache_key(tables, entry - region->bias));
    if (recall(search, key, &finding))
        return finding;
    Code code;
    uint32_t depth = 0;
    code_init(&code, search->walk->target, region, search->code.arch);
    Fde fde;
    uint64_t bias = search->code.region->bias;
    if (fde_find(search->tables, search->frame.address - bias, &fde)) { // its start is nearer
        Reach reach = trace_from_entry(&code, entry, fde.start + bias, false, &depth);
        finding.verdict = MIN(reach, REACH_AT_SOME_DEPTH);
    } else {
        finding.verdict =
            trace_from_entry(&code, entry, frame_pc(&search->frame), search->is_caller, &depth);
    }
    finding.rule.cfa_offset = depth;
    remember(search, key, finding);
    return finding;
}

// The kind of call that a return address follows. A planted one counts as an indirect call's.
static CallKind call_before(Search *search, uint64_t pc, bool reads_jit_code, uint64_t *entry) {
    Walk *walk = search->walk;
    const CodeRegion *region = walk_find_region(walk, pc - 1);
    const UnwindTables *tables = walk_tables(walk, region);
    if (!region)
        return CALL_NONE;
    if (!tables && !reads_jit_code)
        return CALL_UNREADABLE;
    Code code;
    code_init(&code, walk->target, region, search->code.arch);
    CallKind kind = code_call_before(&code, pc, entry);
    if (kind != CALL_NONE || !tables)
        return kind;
    const FullRule *rule = cache_full_rule(walk->cache, tables, pc - 1 - region->bias);
    return rule && rule->was_not_called ? CALL_INDIRECT : CALL_NONE;
}

// How likely it is that `caller` made the call that this frame is in.
static Reach judge(Search *search, const Caller *caller, bool reads_jit_code) {
    uint64_t entry;
    CallKind kind = call_before(search, caller->pc, reads_jit_code, &entry);
    if (kind == CALL_NONE || (kind == CALL_UNREADABLE && reads_jit_code))
        return REACH_NEVER;
    if (kind != CALL_DIRECT)
        return REACH_MAYBE;
    Finding finding = trace_callee(search, entry);
    unsigned pushed =
        search->walk->cpu->link_register == NO_REGISTER ? search->walk->arch->word_size : 0;
    bool is_at_depth = search->frame.sp + finding.rule.cfa_offset + pushed == caller->sp;
    return finding.verdict == REACH_SURELY && !is_at_depth ? REACH_AT_OTHER_DEPTH : finding.verdict;
}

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
    if (!find_caller(search, rule, &caller) ||
        call_before(search, caller.pc, false, &entry) == CALL_NONE)
        return DECLINED;
    return push(search, &caller, rule.kind == RULE_FROM_FP ? FRAME_BY_POINTER : FRAME_GUESSED);
}

static StackEnd try_doubtful_rule(Search *search, CompactRule rule) {
    Caller caller;
    if (!find_caller(search, rule, &caller))
        return DECLINED;
    Reach reach = judge(search, &caller, true);
    if (reach == REACH_SURELY)
        return push(search, &caller, FRAME_GUESSED);
    return reach >= REACH_PERHAPS ? put_on_trial(search, &caller) : DECLINED;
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
        if (find_caller(search, rule, &caller) && judge(search, &caller, false) != REACH_NEVER)
            return push(search, &caller, FRAME_BY_POINTER);
        rule.kind = RULE_FROM_FP;
    }
    if (!find_caller(search, rule, &caller) || judge(search, &caller, false) == REACH_NEVER)
        return DECLINED;
    return push(search, &caller, FRAME_BY_POINTER);
}

// Whether a direct call goes to code near this frame's that has no unwind data either.
static bool calls_kin(Search *search, uint64_t return_address) {
    uint64_t entry;
    const CodeRegion *region = search->code.region;
    return call_before(search, return_address, true, &entry) == CALL_DIRECT &&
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
        Reach reach = judge(search, &caller, true);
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
    Finding traced = trace_frame(search);
    bool is_certain = traced.verdict == TRACE_CERTAIN;
    StackEnd end = is_certain ? try_certain_rule(search, traced.rule) : DECLINED;
    if (end != DECLINED)
        return end;
    if (roots_hold_frame(search->walk))
        return END_COMPLETE;
    if (is_certain)
        return search->ran_out ? END_TRUNCATED : scan(search, SMALL_FRAME_WORDS);
    if (traced.verdict == TRACE_LOST_SP)
        return scan(search, 0);
    // A function that keeps a frame pointer has set it by the time it makes a call.
    if (search->is_caller)
        end = try_frame_pointer(search);
    if (end == DECLINED && traced.verdict == TRACE_DOUBTFUL)
        end = try_doubtful_rule(search, traced.rule);
    if (end == DECLINED && !search->is_caller)
        end = try_frame_pointer(search);
    return end == DECLINED ? scan(search, SMALL_FRAME_WORDS) : end;
}

// A JIT's code costs a system call to read, and its callers nearly always keep frame pointers.
static StackEnd search_other_code(Search *search) {
    StackEnd end = search->is_caller ? try_frame_pointer(search) : DECLINED;
    if (end != DECLINED)
        return end;
    if (search->code.region && code_bytes(&search->code, frame_pc(&search->frame)).size) {
        Finding traced = trace_frame(search);
        if (traced.verdict == TRACE_CERTAIN)
            end = try_certain_rule(search, traced.rule);
        else if (traced.verdict == TRACE_DOUBTFUL)
            end = try_doubtful_rule(search, traced.rule);
    } else if (!search->is_caller) {
        end = try_doubtful_rule(search, entry_rule(search->walk));
    }
    return end == DECLINED && !search->is_caller ? try_frame_pointer(search) : end;
}

static void search_init(Search *search, Walk *walk) {
    search->walk = walk;
    search->frame = *walk_frame(walk);
    search->is_caller = search->frame.flags & FRAME_IS_CALLER;
    search->tables = walk_tables(walk, walk->region);
    search->ran_out = false;
    code_init(&search->code, walk->target, walk->region, walk->sampled->arch);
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
