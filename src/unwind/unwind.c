#include "unwind/unwind.h"

#include "unwind/fallback.h"
#include "unwind/junk.h"
#include "unwind/roots.h"

StackEnd walk_push(Walk *walk, uint64_t pc, uint64_t sp, uint64_t fp, uint8_t flags) {
    UnwindResult *result = walk->result;
    uint64_t address = pc - (flags & FRAME_IS_CALLER ? 1 : 0);
    const CodeRegion *region = walk_find_region(walk, address);
    // A signal may well have come from a jump to nowhere.
    if (!region && (flags & FRAME_IS_CALLER))
        return END_BROKEN;
    if (sp <= walk_frame(walk)->sp && ++walk->descents > DESCENT_LIMIT)
        return END_BROKEN;
    if (result->count == result->capacity)
        return END_TRUNCATED;
    walk->region = region;
    result->frames[result->count++] = (UnwindFrame){address, sp, fp, flags};
    return WALK_ON;
}

static Registers registers_of_frame(const Walk *walk, const UnwindFrame *frame) {
    Registers registers = {.arch = walk->sampled->arch};
    registers_set(&registers, walk->arch->pc, frame_pc(frame));
    registers_set(&registers, walk->arch->sp, frame->sp);
    if (frame->fp)
        registers_set(&registers, walk->arch->fp, frame->fp);
    return registers;
}

static const FullRule *full_rule_of(Walk *walk, const UnwindFrame *frame) {
    const CodeRegion *region = walk_find_region(walk, frame->address);
    const UnwindTables *tables = walk_tables(walk, region);
    return tables ? cache_full_rule(walk->cache, tables, frame->address - region->bias) : nullptr;
}

const Registers *walk_registers(Walk *walk, size_t number) {
    if (number == 0)
        return walk->sampled;
    if (walk->registers_frame == 0 || walk->registers_frame > number) {
        walk->registers = *walk->sampled;
        walk->registers_frame = 0;
    }
    for (; walk->registers_frame < number; walk->registers_frame++) {
        const UnwindFrame *frame = &walk->result->frames[walk->registers_frame];
        const FullRule *rule = full_rule_of(walk, frame);
        if (!rule || rule_apply(rule, &walk->stack, &walk->registers) != STEP_DONE ||
            registers_sp(&walk->registers) != frame[1].sp)
            walk->registers = registers_of_frame(walk, frame + 1);
    }
    return &walk->registers;
}

// Unless the copy holds all of this frame's stack, and the rule stays on that stack, the bytes may
// simply be out of our reach.
static StackEnd end_for_lack_of_memory(const Walk *walk, uint64_t address, bool stays_on_stack) {
    const StackCopy *copy = &walk->stack.copy;
    bool is_past_top = copy->reaches_top && stays_on_stack && !stack_spans(copy, address, 1) &&
                       stack_spans(copy, walk_frame(walk)->sp, 0);
    return is_past_top || address < STACK_PAGE_SIZE ? END_BROKEN : END_TRUNCATED;
}

static bool is_at_return(const Walk *walk) {
    const UnwindFrame *frame = walk_frame(walk);
    Bytes code = tables_bytes_at(walk->region->tables, frame->address - walk->region->bias);
    return !(frame->flags & FRAME_IS_CALLER) && walk->cpu->decode(code).flow == FLOW_RETURN;
}

static StackEnd step_by_full_rule(Walk *walk) {
    UnwindFrame *frame = walk_frame(walk);
    const FullRule *found = full_rule_of(walk, frame);
    if (!found)
        return END_BROKEN;
    FullRule rule = *found;
    if (rule.was_not_called && is_at_return(walk)) // the end of whatever comes before
        return fallback_step(walk);
    if (rule.was_not_called) {
        frame->address = frame_pc(frame);
        frame->pc_offset = 0;
        frame->flags &= ~FRAME_IS_CALLER;
        frame->flags |= rule.is_signal_frame ? FRAME_SIGNAL_RETURN : 0;
    }
    unsigned fp = walk->arch->fp;
    Registers registers = registers_of_frame(walk, frame);
    StepOutcome outcome = rule_apply(&rule, &walk->stack, &registers);
    if (outcome == STEP_NEEDS_REGISTER ||
        (outcome == STEP_DONE && !registers_has(&registers, fp))) {
        registers = *walk_registers(walk, walk->result->count - 1);
        outcome = rule_apply(&rule, &walk->stack, &registers);
    }
    // OpenSSL keeps a leaf's CFA in the red zone, which perf events do not copy.
    if (outcome == STEP_NEEDS_MEMORY && rule.row.cfa.kind == VALUE_IS_EXPRESSION &&
        frame->sp == walk->stack.copy.start && !rule.is_signal_frame)
        return fallback_scan(walk, END_TRUNCATED);
    if (outcome != STEP_DONE)
        return outcome == STEP_ROOT           ? END_COMPLETE
               : outcome == STEP_NEEDS_MEMORY ? END_TRUNCATED
                                              : END_BROKEN;
    if (registers_pc(&registers) == frame_pc(frame) && registers_sp(&registers) == frame->sp)
        return END_BROKEN;
    return walk_push(walk, registers_pc(&registers), registers_sp(&registers),
                     registers_has(&registers, fp) ? registers.value[fp] : 0,
                     rule.is_signal_frame ? 0 : FRAME_IS_CALLER);
}

StackEnd walk_apply_compact(Walk *walk, CompactRule rule, Caller *caller) {
    const UnwindFrame *frame = walk_frame(walk);
    caller->sp = (rule.kind == RULE_FROM_SP ? frame->sp : frame->fp) + rule.cfa_offset;
    uint64_t place = caller->sp + (uint64_t)rule.return_offset;
    if (!rule.return_offset) {
        const Registers *registers = walk_registers(walk, walk->result->count - 1);
        if (!registers_has(registers, walk->cpu->link_register))
            return END_BROKEN;
        caller->pc = registers->value[walk->cpu->link_register];
    } else if (!stack_read_word(&walk->stack, place, &caller->pc)) {
        return end_for_lack_of_memory(walk, place, rule.kind == RULE_FROM_SP);
    }
    caller->pc &= walk->cpu->code_mask;
    caller->fp = frame->fp;
    if (rule.fp_offset && stack_read_saved(&walk->stack, caller->sp + (uint64_t)rule.fp_offset,
                                           frame->sp, &caller->fp) == SAVED_OUT_OF_REACH)
        caller->fp = 0;
    return WALK_ON;
}

static StackEnd step_by_compact_rule(Walk *walk, CompactRule rule) {
    Caller caller;
    StackEnd end = walk_apply_compact(walk, rule, &caller);
    if (end != WALK_ON)
        return end;
    if (!caller.pc && !caller.fp && roots_confirm_cfa(walk, rule, caller.sp))
        return END_COMPLETE;
    return walk_push(walk, caller.pc, caller.sp, caller.fp, FRAME_IS_CALLER);
}

CompactRule walk_find_rule(Walk *walk, const UnwindTables *tables) {
    uint64_t address = walk_frame(walk)->address - walk->region->bias;
    uint64_t key = cache_key(tables, address);
    const CacheSlot *slot = cache_probe(walk->cache, key);
    CompactRule rule = slot->rule;
    if (!slot->key) {
        rule = rule_find_compact(tables, address);
        cache_put(walk->cache, key, rule);
    }
    return rule;
}

static StackEnd step(Walk *walk) {
    const UnwindTables *tables = walk_tables(walk, walk->region);
    if (!tables)
        return fallback_step(walk);
    CompactRule rule = walk_find_rule(walk, tables);
    if (rule.kind == RULE_NONE)
        return fallback_step(walk);
    StackEnd end = rule.kind == RULE_ROOT   ? END_COMPLETE
                   : rule.kind == RULE_FULL ? step_by_full_rule(walk)
                                            : step_by_compact_rule(walk, rule);
    // A compiler describes entry code as it does any function, with a caller.
    return end != WALK_ON && end != END_COMPLETE && roots_hold_frame(walk) ? END_COMPLETE : end;
}

// The hot loop: takes steps for as long as they are ordinary in every way, and leaves the first
// that is not to `step`.
static inline __attribute__((always_inline)) void run_ordinary_steps(Walk *walk, size_t word_size) {
    const CodeRegion *region = walk->region;
    const UnwindTables *tables = walk_tables(walk, region);
    const StackCopy copy = walk->stack.copy;
    const uint64_t code_mask = walk->cpu->code_mask;
    UnwindFrame *frame = walk_frame(walk);
    const UnwindFrame *last = walk->result->frames + walk->result->capacity - 1;
    uint64_t address = frame->address;
    uint64_t sp = frame->sp;
    uint64_t fp = frame->fp;
    Scout scout = walk->scout;
    while (tables && frame < last && !scout_is_near(&scout, sp)) {
        scout_fetch_ahead(&scout, &copy, sp);
        CompactRule rule =
            cache_probe(walk->cache, cache_key(tables, address - region->bias))->rule;
        uint64_t cfa = (rule.kind == RULE_FROM_SP ? sp : fp) + rule.cfa_offset;
        uint64_t return_place = cfa + (uint64_t)rule.return_offset;
        // Reading the return address twice is cheaper than a branch that cannot be predicted.
        uint64_t fp_place = cfa + (uint64_t)(rule.fp_offset ? rule.fp_offset : rule.return_offset);
        if (UNLIKELY(!rule.return_offset || return_place < sp || fp_place < sp ||
                     !stack_holds(&copy, return_place, word_size) ||
                     !stack_holds(&copy, fp_place, word_size)))
            break;
        uint64_t pc = 0;
        uint64_t saved_fp = 0;
        memcpy(&pc, copy.bytes.data + (return_place - copy.start), word_size);
        memcpy(&saved_fp, copy.bytes.data + (fp_place - copy.start), word_size);
        address = (pc & code_mask) - 1;
        if (UNLIKELY(address - region->start >= region->end - region->start)) {
            const CodeRegion *next = walk->target->find(walk->target->context, address);
            if (!next)
                break;
            region = next;
            tables = walk_tables(walk, region);
        }
        sp = cfa;
        fp = rule.fp_offset ? saved_fp : fp;
        *++frame =
            (UnwindFrame){address, sp, fp, FRAME_IS_CALLER, rule.return_offset, rule.fp_offset};
    }
    walk->scout = scout;
    walk->region = region;
    walk->result->count = (size_t)(frame - walk->result->frames) + 1;
}

static void follow_trail(Walk *walk) {
    UnwindResult *result = walk->result;
    const UnwindFrame *frame =
        scout_follow(&walk->scout, walk_frame(walk), result->frames + result->capacity - 1);
    result->count = (size_t)(frame - result->frames) + 1;
    walk->region = walk_find_region(walk, frame->address);
}

StackEnd walk_run(Walk *walk) {
    for (;;) {
        if (walk->arch->word_size == 8)
            run_ordinary_steps(walk, 8);
        else
            run_ordinary_steps(walk, 4);
        if (scout_is_near(&walk->scout, walk_frame(walk)->sp)) {
            follow_trail(walk);
            continue;
        }
        StackEnd end = step(walk);
        if (end != WALK_ON)
            return end;
    }
}

void walk_init(Walk *walk, UnwindCache *cache, const UnwindTarget *target,
               const Registers *registers, const StackCopy *stack, UnwindResult *result) {
    cache_prepare(cache);
    *walk = (Walk){.cache = cache,
                   .target = target,
                   .arch = arch_info(registers->arch),
                   .cpu = cpu_of(registers->arch),
                   .stack = stack_reader(registers->arch, stack),
                   .result = result,
                   .sampled = registers};
}

// Notes the frames' flags, and how far they reach on the sampled stack.
static void summarize(UnwindResult *result) {
    enum { LARGEST_FRAME = 64 << 20, ROOT_FRAME_ROOM = 128 };
    uint64_t top = result->frames[0].sp;
    bool is_first_stack = true;
    uint8_t flags = 0;
    for (const UnwindFrame *frame = result->frames; frame < result->frames + result->count;
         frame++) {
        flags |= frame->flags;
        is_first_stack &= frame->sp - top < LARGEST_FRAME;
        top = is_first_stack ? frame->sp : top;
    }
    result->flags = flags;
    result->top = MAX(result->top, top + ROOT_FRAME_ROOM);
}

void unwind_stack(UnwindCache *cache, const UnwindTarget *target, const Registers *registers,
                  const StackCopy *stack, UnwindResult *result) {
    *result = (UnwindResult){result->frames, result->capacity, .end = END_BROKEN};
    const ArchInfo *arch = arch_info(registers->arch);
    if (registers->arch == ARCH_UNKNOWN || !registers_has(registers, arch->pc) || !result->capacity)
        return;
    Walk walk;
    walk_init(&walk, cache, target, registers, stack, result);
    uint64_t fp = registers_has(registers, arch->fp) ? registers->value[arch->fp] : 0;
    result->frames[result->count++] =
        (UnwindFrame){registers->value[arch->pc], registers->value[arch->sp], fp, 0};
    walk.region = walk_find_region(&walk, result->frames[0].address);
    Trail *trail = cache_trail(cache, result->frames[0].sp);
    walk.scout = scout_on(trail, target->layout, registers->arch, stack, result->frames[0].sp);
    if (registers_has(registers, arch->sp))
        result->end = walk_run(&walk);
    if (result->end != END_COMPLETE)
        result->end = junk_trim(&walk, result->end);
    trail_record(trail, target->layout, registers->arch, result);
    summarize(result);
}
