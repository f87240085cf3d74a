#include "unwind/trace.h"

enum { INSTRUCTION_BUDGET = 3000, PENDING_LIMIT = 48, VISITED_SLOTS = 512 };
enum { LARGEST_OFFSET = 1 << 23 };

typedef enum { FROM_NOWHERE, FROM_SP, FROM_FP, FROM_LINK } Origin;

// A register's value where the trace began, plus an offset; or the word that was at that address.
typedef struct {
    uint8_t origin;
    bool is_loaded;
    int32_t offset;
} Value;

// A register, and the first copy of it that this path put on the stack.
typedef struct {
    Value now, saved, saved_at;
} Tracked;

typedef struct {
    uint64_t pc;
    Value sp;
    Tracked fp, link;
    Value sp_at_call; // the highest at any of the path's calls
    uint64_t callee;  // of its last call
    bool just_called; // nothing but padding has come since
    bool is_doubtful;
} Path;

typedef struct {
    Code *code;
    unsigned budget;
    bool is_partial; // some paths were not followed
    Path path;
    Path pending[PENDING_LIMIT];
    unsigned pending_count;
    uint32_t visited[VISITED_SLOTS]; // targets of jumps
} Tracer;

static bool value_equal(Value a, Value b) {
    return a.origin && a.origin == b.origin && a.is_loaded == b.is_loaded && a.offset == b.offset;
}

static bool is_below(Value a, Value b) {
    return a.origin && a.origin == b.origin && a.offset < b.offset;
}

static Value value_plus(Value value, int64_t amount) {
    int64_t offset = value.offset + amount;
    if (value.is_loaded || offset >= LARGEST_OFFSET || offset <= -LARGEST_OFFSET)
        return (Value){FROM_NOWHERE};
    return (Value){value.origin, false, (int32_t)offset};
}

static Value value_at(Value place) {
    bool is_below_stack = place.origin == FROM_SP && place.offset < 0;
    return is_below_stack ? (Value){FROM_NOWHERE} : (Value){place.origin, true, place.offset};
}

static void apply_move(Tracked *tracked, Move move, Value sp) {
    Value place = value_plus(sp, move.offset);
    if (move.kind == MOVE_ADDRESS) {
        tracked->now = place;
    } else if (move.kind == MOVE_LOAD) {
        tracked->now = value_equal(place, tracked->saved_at) ? tracked->saved : value_at(place);
    } else if (move.kind == MOVE_STORE && !tracked->saved_at.origin) {
        tracked->saved = tracked->now;
        tracked->saved_at = place;
    }
}

static void apply_effects(Path *path, const Instruction *instruction) {
    Value base = instruction->sp_change == SP_ADD       ? path->sp
                 : instruction->sp_change == SP_FROM_FP ? path->fp.now
                                                        : (Value){FROM_NOWHERE};
    path->sp = value_plus(base, instruction->sp_before);
    apply_move(&path->fp, instruction->fp, path->sp);
    apply_move(&path->link, instruction->link, path->sp);
    path->sp = value_plus(path->sp, instruction->sp_after);
}

static void note_call(Path *path, uint64_t callee) {
    if (!is_below(path->sp, path->sp_at_call))
        path->sp_at_call = path->sp;
    path->callee = callee;
    path->just_called = true;
    path->link.now = (Value){FROM_NOWHERE};
}

static void tracer_init(Tracer *tracer, Code *code, uint64_t pc) {
    tracer->code = code;
    tracer->budget = INSTRUCTION_BUDGET;
    tracer->is_partial = false;
    tracer->path = (Path){pc, {FROM_SP}, .fp.now = {FROM_FP}, .link.now = {FROM_LINK}};
    tracer->pending_count = 0;
    memset(tracer->visited, 0, sizeof tracer->visited);
}

static void follow_later(Tracer *tracer, uint64_t target) {
    uint32_t *visited = &tracer->visited[target * 0x9e3779b1 / 1024 % VISITED_SLOTS];
    if (*visited == (uint32_t)target)
        return;
    if (tracer->pending_count == PENDING_LIMIT) {
        tracer->is_partial = true;
        return;
    }
    *visited = (uint32_t)target;
    Path *path = &tracer->pending[tracer->pending_count++];
    *path = tracer->path;
    path->pc = target;
    path->callee = 0;
}

// Moves on past `instruction`, or to another path if that ends this one. False when none is left.
static bool advance(Tracer *tracer, const Instruction *instruction) {
    Path *path = &tracer->path;
    uint64_t target = path->pc + (uint64_t)instruction->distance;
    Flow flow = instruction->flow;
    apply_effects(path, instruction);
    path->pc += instruction->size;
    // Padding after a call is the usual sign that the call never returns and the function is over.
    // JITs pad calls for reasons of their own.
    path->is_doubtful |= path->just_called && flow == FLOW_PADDING && tracer->code->region->tables;
    path->just_called = false;
    if (flow == FLOW_BRANCH || flow == FLOW_JUMP)
        follow_later(tracer, target);
    if (flow == FLOW_CALL || flow == FLOW_CALL_INDIRECT)
        note_call(path, flow == FLOW_CALL ? target : 0);
    if (--tracer->budget == 0) {
        tracer->is_partial = true;
        return false;
    }
    bool goes_on = flow == FLOW_NEXT || flow == FLOW_PADDING || flow == FLOW_BRANCH ||
                   flow == FLOW_CALL || flow == FLOW_CALL_INDIRECT;
    if (goes_on && path->pc != path->callee)
        return true;
    if (!tracer->pending_count)
        return false;
    *path = tracer->pending[--tracer->pending_count];
    return true;
}

// Where a saved register lies from the CFA; 0 if it is still `unchanged`.
static bool offset_from_cfa(Value value, Origin unchanged, Value cfa, int16_t *offset) {
    int32_t distance = value.is_loaded ? value.offset - cfa.offset : 0;
    *offset = (int16_t)distance;
    return value.is_loaded ? value.origin == cfa.origin && distance < 0 && distance == *offset
                           : value_equal(value, (Value){unchanged});
}

// The rule that holds where the path began, if it returns from where it is now.
static bool rule_of_path(const Path *path, Arch arch, CompactRule *rule) {
    bool is_pushed = cpu_of(arch)->link_register == NO_REGISTER;
    Value cfa = value_plus(path->sp, is_pushed ? arch_info(arch)->word_size : 0);
    Value link = is_pushed ? value_at(path->sp) : path->link.now;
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

Certainty trace_to_return(Code *code, uint64_t pc, bool after_call, CompactRule *rule) {
    Tracer tracer;
    tracer_init(&tracer, code, pc);
    if (after_call)
        note_call(&tracer.path, 0);
    Certainty best = TRACE_NO_RETURN;
    Instruction instruction = {0};
    do {
        Path *path = &tracer.path;
        // If sp is set from a register last of all, the frame record was only a copy.
        bool was_realigned = instruction.sp_change == SP_LOSE;
        instruction = code_decode(code, path->pc);
        Flow flow = instruction.flow;
        // A PLT pushes arguments for the loader, which takes them off again.
        if (flow == FLOW_JUMP_IMPORT && path->sp.origin == FROM_SP && path->sp.offset < 0)
            path->sp.offset = 0;
        CompactRule found;
        if (rule_of_prologue(path, &instruction, code->arch, &found)) {
            *rule = found;
            return TRACE_CERTAIN;
        }
        if (flow != FLOW_RETURN && flow != FLOW_JUMP_IMPORT && flow != FLOW_JUMP_INDIRECT)
            continue;
        // V8 pops its arguments by a count after it has taken its frame down.
        if (!path->sp.origin && !(was_realigned && flow == FLOW_RETURN) &&
            value_equal(path->fp.now, (Value){FROM_FP, .is_loaded = true})) {
            *rule = frame_pointer_rule(code->arch);
            return TRACE_CERTAIN;
        }
        if (!rule_of_path(path, code->arch, &found)) {
            best = MAX(best, path->sp.origin ? TRACE_NO_RETURN : TRACE_LOST_SP);
            continue;
        }
        // Running from a call on into the next function ends in a return with sp as at that call.
        bool is_certain = flow != FLOW_JUMP_INDIRECT && !path->is_doubtful &&
                          !value_equal(path->sp, path->sp_at_call) &&
                          !is_below(path->sp, path->sp_at_call);
        // Of doubtful ways out, one that takes a frame down is likelier to be real.
        if (is_certain || best < TRACE_DOUBTFUL || found.cfa_offset > rule->cfa_offset)
            *rule = found;
        best = is_certain ? TRACE_CERTAIN : TRACE_DOUBTFUL;
    } while (best != TRACE_CERTAIN && advance(&tracer, &instruction));
    return best;
}

Reach trace_from_entry(Code *code, uint64_t entry, uint64_t pc, bool after_call, uint32_t *depth) {
    Tracer tracer;
    tracer_init(&tracer, code, entry);
    const CodeRegion *region = code->region;
    bool has_tail_call = false;
    Instruction instruction;
    do {
        const Path *path = &tracer.path;
        instruction = code_decode(code, path->pc);
        if (path->pc + (after_call ? instruction.size : 0) == pc) {
            *depth = (uint32_t)-path->sp.offset;
            return path->sp.origin == FROM_SP && path->sp.offset <= 0 ? REACH_SURELY
                                                                      : REACH_AT_SOME_DEPTH;
        }
        bool is_indirect = instruction.flow == FLOW_JUMP_INDIRECT;
        has_tail_call |= instruction.flow == FLOW_JUMP_IMPORT ||
                         (is_indirect && value_equal(path->sp, (Value){FROM_SP})) ||
                         path->pc - region->start >= region->end - region->start;
        tracer.is_partial |= is_indirect;
    } while (advance(&tracer, &instruction));
    return has_tail_call ? REACH_MAYBE : tracer.is_partial ? REACH_PERHAPS : REACH_NEVER;
}
