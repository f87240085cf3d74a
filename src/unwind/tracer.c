#include "unwind/tracer.h"

#include "base/cursor.h"

enum { INSTRUCTION_BUDGET = 3000 };

static void apply_move(Tracked *tracked, Move move, Value sp) {
    Value place = value_plus(sp, move.offset);
    if (move.kind == MOVE_ADDRESS) {
        tracked->now = place;
    } else if (move.kind == MOVE_LOSE) {
        tracked->now = (Value){FROM_NOWHERE};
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

// 32-bit code learns its own address from a function of two instructions, which is as good as none.
static bool is_pc_thunk(Code *code, uint64_t entry) {
    // mov (%esp), REGISTER; ret
    Cursor cursor = cursor_over(code->arch == ARCH_I386 ? code_bytes(code, entry) : (Bytes){});
    return (cursor_u32(&cursor) & 0xffffc7ff) == 0xc324048b;
}

static bool returns_from_pc_thunk(Code *code, uint64_t pc) {
    enum { CALL_SIZE = 5 };
    Instruction call =
        code->arch == ARCH_I386 ? code_decode(code, pc - CALL_SIZE) : (Instruction){};
    return call.flow == FLOW_CALL && is_pc_thunk(code, pc - CALL_SIZE + (uint64_t)call.distance);
}

void tracer_init(Tracer *tracer, Code *code, uint64_t pc, bool after_call) {
    tracer->code = code;
    tracer->budget = INSTRUCTION_BUDGET;
    tracer->is_partial = false;
    tracer->path = (Path){pc, {FROM_SP}, .fp.now = {FROM_FP}, .link.now = {FROM_LINK}};
    tracer->pending_count = 0;
    memset(tracer->visited, 0, sizeof tracer->visited);
    if (after_call && !returns_from_pc_thunk(code, pc))
        note_call(&tracer->path, 0);
}

static void follow_later(Tracer *tracer, uint64_t target) {
    // A path through a switch must not keep a surer one from going the same way.
    uint32_t mark = (uint32_t)target * 2 + tracer->path.is_past_switch;
    uint32_t *visited = &tracer->visited[mark * UINT64_C(0x9e3779b1) / 2048 % VISITED_SLOTS];
    if (*visited == mark)
        return;
    if (tracer->pending_count == PENDING_LIMIT) {
        tracer->is_partial = true;
        return;
    }
    *visited = mark;
    Path *path = &tracer->pending[tracer->pending_count++];
    *path = tracer->path;
    path->pc = target;
    path->callee = 0;
}

bool tracer_advance(Tracer *tracer, const Instruction *instruction) {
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
    if ((flow == FLOW_CALL && !is_pc_thunk(tracer->code, target)) || flow == FLOW_CALL_INDIRECT)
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
