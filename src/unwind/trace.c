#include "unwind/trace.h"

#include "unwind/tracer.h"

// Where a saved register lies from the CFA; 0 if it is still `unchanged`.
static bool offset_from_cfa(Value value, Origin unchanged, Value cfa, int16_t *offset) {
    int32_t distance = value.is_loaded ? value.offset - cfa.offset : 0;
    *offset = (int16_t)distance;
    return value.is_loaded ? value.origin == cfa.origin && distance < 0 && distance == *offset
                           : value_equal(value, (Value){unchanged});
}

// The rule that holds where the path began, if it returns from where it is now.
static bool rule_of_path(const Path *path, Arch arch, CompactRule *rule) {
    int pushed = entry_rule(arch).cfa_offset;
    Value cfa = value_plus(path->sp, pushed);
    Value link = pushed ? value_at(path->sp) : path->link.now;
    if (!cfa.origin || cfa.offset < 0)
        return false;
    *rule =
        (CompactRule){cfa.origin == FROM_SP ? RULE_FROM_SP : RULE_FROM_FP, (uint32_t)cfa.offset};
    if (!offset_from_cfa(path->fp.now, FROM_FP, cfa, &rule->fp_offset))
        rule->fp_offset = 0; // it came from the red zone, or was not saved at all
    return offset_from_cfa(link, FROM_LINK, cfa, &rule->return_offset);
}

// The rule where the path began, if that was before a prologue which `instruction` shows to be one.
static bool rule_of_prologue(const Path *path, const Instruction *instruction, Arch arch,
                             CompactRule *rule) {
    if (cpu_of(arch)->link_register != NO_REGISTER || instruction->fp.kind != MOVE_ADDRESS ||
        path->sp_at_call.origin || path->fp.now.origin != FROM_FP ||
        !value_equal(value_plus(path->sp, instruction->fp.offset), path->fp.saved_at))
        return false;
    Path at_return = {.sp = value_plus(path->fp.saved_at, arch_info(arch)->word_size),
                      .fp.now = path->fp.saved};
    return rule_of_path(&at_return, arch, rule);
}

// What the path shows if `instruction` leaves the function. `lost_sp` is said of the one before.
static Certainty judge_exit(Path *path, const Instruction *instruction, bool lost_sp, Arch arch,
                            CompactRule *rule) {
    Flow flow = instruction->flow;
    if (flow != FLOW_RETURN && flow != FLOW_JUMP_IMPORT && flow != FLOW_JUMP_INDIRECT)
        return TRACE_NO_RETURN;
    // A PLT pushes arguments for the loader, which takes them off again.
    if (flow == FLOW_JUMP_IMPORT && path->sp.origin == FROM_SP && path->sp.offset < 0)
        path->sp.offset = 0;
    if (!path->sp.origin) {
        *rule = frame_pointer_rule(arch);
        if (!value_equal(path->fp.now, (Value){FROM_FP, .is_loaded = true}) || path->is_past_switch)
            return TRACE_LOST_SP;
        // If sp is set from a register last of all, the frame record was only a copy. V8 instead
        // pops its arguments by a count after it has taken its frame down.
        return lost_sp && flow == FLOW_RETURN ? TRACE_REALIGNED : TRACE_CERTAIN;
    }
    if (!rule_of_path(path, arch, rule))
        return TRACE_NO_RETURN;
    // Running from a call on into the next function ends in a return with sp as at that call.
    bool is_certain = flow != FLOW_JUMP_INDIRECT && !path->is_doubtful && !path->is_past_switch &&
                      !value_equal(path->sp, path->sp_at_call) &&
                      !is_below(path->sp, path->sp_at_call);
    return is_certain ? TRACE_CERTAIN : TRACE_DOUBTFUL;
}

// Goes on from a prologue, to see whether the function had realigned its stack before that.
static bool ends_by_losing_sp(Tracer *tracer, Instruction instruction) {
    while (tracer_advance(tracer, &instruction)) {
        bool lost_sp = instruction.sp_change == SP_LOSE;
        instruction = code_decode(tracer->code, tracer->path.pc);
        if (instruction.flow == FLOW_RETURN)
            return lost_sp;
    }
    return false;
}

Certainty trace_to_return(Code *code, uint64_t pc, unsigned how, CompactRule *rule) {
    Tracer tracer;
    tracer_init(&tracer, code, pc, how & TRACE_AFTER_CALL);
    Path *path = &tracer.path;
    bool is_in_file = code->region->tables;
    Certainty best = TRACE_NO_RETURN;
    Instruction instruction = {};
    do {
        bool lost_sp = instruction.sp_change == SP_LOSE;
        instruction = code_decode(code, path->pc);
        CompactRule found;
        if (!path->is_past_switch && rule_of_prologue(path, &instruction, code->arch, &found)) {
            *rule = found;
            return is_in_file && ends_by_losing_sp(&tracer, instruction) ? TRACE_REALIGNED
                                                                         : TRACE_CERTAIN;
        }
        Certainty certainty = judge_exit(path, &instruction, lost_sp, code->arch, &found);
        if (certainty == TRACE_LOST_SP && path->is_past_switch)
            continue;
        // Of doubtful ways out, one that takes a frame down is likelier to be real.
        if (certainty >= TRACE_DOUBTFUL &&
            (certainty > best || (certainty == best && found.cfa_offset > rule->cfa_offset)))
            *rule = found;
        best = MAX(best, certainty);
        if (instruction.flow == FLOW_JUMP_INDIRECT && (how & TRACE_INTO_SWITCH) &&
            !path->is_past_switch) {
            path->is_past_switch = true;
            instruction.flow = FLOW_NEXT;
        }
    } while (best < TRACE_REALIGNED && tracer_advance(&tracer, &instruction));
    return best;
}

// Where the path has put the value that a register had at its start, from the CFA; 0 if nowhere.
static int16_t saved_offset(const Path *path, const Tracked *tracked, Origin origin, int pushed) {
    int32_t offset = tracked->saved_at.offset - pushed;
    bool is_saved = value_equal(tracked->saved, (Value){origin}) &&
                    tracked->saved_at.origin == FROM_SP && !is_below(tracked->saved_at, path->sp);
    return is_saved && offset < 0 && offset == (int16_t)offset ? (int16_t)offset : 0;
}

// The rule where the path is now, if it began at a function's entry.
static bool rule_since_entry(const Path *path, Arch arch, CompactRule *rule) {
    *rule = entry_rule(arch);
    int pushed = rule->cfa_offset;
    if (path->sp.origin != FROM_SP || path->sp.offset > 0)
        return false;
    rule->cfa_offset -= (uint32_t)path->sp.offset;
    rule->fp_offset = saved_offset(path, &path->fp, FROM_FP, pushed);
    if (!pushed)
        rule->return_offset = saved_offset(path, &path->link, FROM_LINK, 0);
    return true;
}

Reach trace_from_entry(Code *code, uint64_t entry, uint64_t pc, bool after_call,
                       CompactRule *rule) {
    Tracer tracer;
    tracer_init(&tracer, code, entry, false);
    const CodeRegion *region = code->region;
    bool has_tail_call = false;
    Instruction instruction;
    do {
        const Path *path = &tracer.path;
        instruction = code_decode(code, path->pc);
        if (path->pc + (after_call ? instruction.size : 0) == pc)
            return rule_since_entry(path, code->arch, rule) ? REACH_SURELY : REACH_AT_SOME_DEPTH;
        bool is_indirect = instruction.flow == FLOW_JUMP_INDIRECT;
        has_tail_call |= instruction.flow == FLOW_JUMP_IMPORT ||
                         (is_indirect && value_equal(path->sp, (Value){FROM_SP})) ||
                         path->pc - region->start >= region->end - region->start;
        tracer.is_partial |= is_indirect;
    } while (tracer_advance(&tracer, &instruction));
    return has_tail_call ? REACH_MAYBE : tracer.is_partial ? REACH_PERHAPS : REACH_NEVER;
}
