#include "unwind/evidence.h"

#include "base/cursor.h"
#include "base/map.h"
#include "unwind/fde.h"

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

// A JIT may put new code where old code was. For a return address to fall on the same byte is rare,
// and reading costs a system call, so only the innermost frame's code is looked at each time.
static uint64_t key_of_trace(Search *search) {
    if (search->tables)
        return hash_pair(key_of_frame(search), 0);
    uint64_t owner =
        hash_pair((uintptr_t)search->walk->target->context, search->code.region->start);
    uint64_t key = hash_pair(owner, search->frame.address);
    Bytes code = search->is_caller ? (Bytes){} : code_bytes(&search->code, search->frame.address);
    Cursor cursor = cursor_over(code);
    uint64_t first = cursor_u64(&cursor);
    return hash_pair(key ^ first, cursor_u64(&cursor));
}

bool evidence_rule(Search *search, bool into_switch, CompactRule *rule, Certainty *certainty) {
    uint64_t pc = frame_pc(&search->frame);
    if (!search->code.region)
        return false;
    Finding finding;
    unsigned how =
        (search->is_caller ? TRACE_AFTER_CALL : 0) | (into_switch ? TRACE_INTO_SWITCH : 0);
    uint64_t key = key_of_trace(search) + how;
    if (!recall(search, key, &finding)) {
        if (!code_bytes(&search->code, pc).size)
            return false;
        finding.verdict = trace_to_return(&search->code, pc, how, &finding.rule);
        remember(search, key, finding);
    }
    *rule = finding.rule;
    *certainty = finding.verdict;
    return true;
}

// Whether a call to `entry` can lead to this frame, and with how much more on the stack.
static Finding trace_callee(Search *search, uint64_t entry) {
    const CodeRegion *region = walk_find_region(search->walk, entry);
    const UnwindTables *tables = walk_tables(search->walk, region);
    if (!search->tables || !tables)
        return (Finding){.verdict = REACH_MAYBE};
    // A function's start is nearer, and serves for all of its addresses.
    Fde fde;
    uint64_t bias = search->code.region->bias;
    bool has_fde = fde_find(search->tables, search->frame.address - bias, &fde);
    uint64_t goal = has_fde ? cache_key(search->tables, fde.start) : key_of_frame(search);
    uint64_t key = hash_pair(goal, cache_key(tables, entry - region->bias));
    Finding finding = {};
    if (recall(search, key, &finding))
        return finding;
    Code code;
    code_init(&code, search->walk->target, region, search->code.arch);
    if (has_fde) {
        Reach reach = trace_from_entry(&code, entry, fde.start + bias, false, &finding.rule);
        finding.verdict = MIN(reach, REACH_AT_SOME_DEPTH);
    } else {
        finding.verdict = trace_from_entry(&code, entry, frame_pc(&search->frame),
                                           search->is_caller, &finding.rule);
    }
    remember(search, key, finding);
    return finding;
}

CallKind evidence_call(Search *search, uint64_t pc, bool reads_jit_code, uint64_t *entry) {
    Walk *walk = search->walk;
    const CodeRegion *region = walk_find_region(walk, pc - 1);
    const UnwindTables *tables = walk_tables(walk, region);
    if (!region)
        return CALL_NONE;
    Code code;
    code_init(&code, walk->target, region, search->code.arch);
    if (!tables && !reads_jit_code)
        return CALL_UNREADABLE;
    CallKind kind = code_call_before(&code, pc, entry);
    if (kind != CALL_NONE || !tables)
        return kind;
    const FullRule *rule = cache_full_rule(walk->cache, tables, pc - 1 - region->bias);
    return rule && rule->was_not_called ? CALL_INDIRECT : CALL_NONE;
}

Reach evidence_reach(Search *search, const Caller *caller, bool reads_jit_code) {
    uint64_t entry;
    CallKind kind = evidence_call(search, caller->pc, reads_jit_code, &entry);
    if (kind == CALL_NONE || (kind == CALL_UNREADABLE && reads_jit_code))
        return REACH_NEVER;
    if (kind != CALL_DIRECT)
        return REACH_MAYBE;
    Finding finding = trace_callee(search, entry);
    bool is_at_depth = search->frame.sp + finding.rule.cfa_offset == caller->sp;
    return finding.verdict == REACH_SURELY && !is_at_depth ? REACH_AT_OTHER_DEPTH : finding.verdict;
}

bool evidence_has_returned_to(Search *search, uint64_t pc) {
    return trace_callee(search, pc).verdict >= REACH_AT_SOME_DEPTH;
}

bool evidence_has_left_stack(Search *search) {
    enum { LONGEST_TAIL = 8 };
    uint64_t pc = search->frame.address;
    for (uint64_t start = pc - LONGEST_TAIL; start != pc; start++) {
        Instruction instruction = code_decode(&search->code, start);
        if (instruction.sp_change != SP_LOSE)
            continue;
        uint64_t at = start;
        for (; at < pc && instruction.flow == FLOW_NEXT;
             instruction = code_decode(&search->code, at))
            at += instruction.size;
        if (at == pc)
            return true;
    }
    return false;
}
