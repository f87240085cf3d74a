#include "unwind/expression.h"

#include <dwarf.h>

#include "base/cursor.h"

enum { DEPTH_LIMIT = 32, OPERATION_LIMIT = 256 };

typedef struct {
    Cursor program;
    const Registers *registers;
    StackReader *memory;
    uint64_t stack[DEPTH_LIMIT];
    unsigned depth;
    StepOutcome outcome;
} Evaluation;

static void fail(Evaluation *evaluation, StepOutcome outcome) {
    if (evaluation->outcome == STEP_DONE)
        evaluation->outcome = outcome;
}

static void push(Evaluation *evaluation, uint64_t value) {
    if (evaluation->depth == DEPTH_LIMIT)
        fail(evaluation, STEP_BAD_RULE);
    else
        evaluation->stack[evaluation->depth++] =
            evaluation->memory->word_size == 8 ? value : (uint32_t)value;
}

static uint64_t peek(Evaluation *evaluation, unsigned below_top) {
    if (below_top < evaluation->depth)
        return evaluation->stack[evaluation->depth - 1 - below_top];
    fail(evaluation, STEP_BAD_RULE);
    return 0;
}

static uint64_t pop(Evaluation *evaluation) {
    uint64_t value = peek(evaluation, 0);
    evaluation->depth -= evaluation->depth > 0;
    return value;
}

static int64_t as_signed(const Evaluation *evaluation, uint64_t value) {
    return evaluation->memory->word_size == 8 ? (int64_t)value : (int32_t)value;
}

static uint64_t register_plus_offset(Evaluation *evaluation, uint64_t number) {
    uint64_t offset = (uint64_t)cursor_sleb(&evaluation->program);
    if (number < REGISTER_COUNT && registers_has(evaluation->registers, (unsigned)number))
        return evaluation->registers->value[number] + offset;
    fail(evaluation, STEP_NEEDS_REGISTER);
    return 0;
}

static uint64_t load(Evaluation *evaluation, unsigned size) {
    uint64_t address = pop(evaluation);
    uint64_t value = 0;
    if (size > sizeof value)
        fail(evaluation, STEP_BAD_RULE);
    else if (!stack_read(evaluation->memory, address, size, &value))
        fail(evaluation, STEP_NEEDS_MEMORY);
    return value;
}

static uint64_t combine(Evaluation *evaluation, uint8_t opcode) {
    uint64_t right = pop(evaluation);
    uint64_t left = pop(evaluation);
    int64_t signed_right = as_signed(evaluation, right);
    int64_t signed_left = as_signed(evaluation, left);
    switch (opcode) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_div:
        if (right)
            return signed_right == -1 ? -left : (uint64_t)(signed_left / signed_right);
        break;
    case DW_OP_mod:
        if (right)
            return left % right;
        break;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_shra:
        return (uint64_t)(signed_left >> MIN(right, 63U));
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_ge:
        return signed_left >= signed_right;
    case DW_OP_gt:
        return signed_left > signed_right;
    case DW_OP_le:
        return signed_left <= signed_right;
    case DW_OP_lt:
        return signed_left < signed_right;
    default:
        break;
    }
    fail(evaluation, STEP_BAD_RULE);
    return 0;
}

// The operations that end by pushing one value.
static uint64_t compute(Evaluation *evaluation, uint8_t opcode) {
    Cursor *program = &evaluation->program;
    switch (opcode) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return opcode - DW_OP_lit0;
    case DW_OP_const1u:
        return cursor_u8(program);
    case DW_OP_const1s:
        return (uint64_t)(int8_t)cursor_u8(program);
    case DW_OP_const2u:
        return cursor_u16(program);
    case DW_OP_const2s:
        return (uint64_t)(int16_t)cursor_u16(program);
    case DW_OP_const4u:
        return cursor_u32(program);
    case DW_OP_const4s:
        return (uint64_t)(int32_t)cursor_u32(program);
    case DW_OP_const8u:
    case DW_OP_const8s:
        return cursor_u64(program);
    case DW_OP_addr:
        return cursor_word(program, evaluation->memory->word_size);
    case DW_OP_constu:
    case DW_OP_consts:
        return cursor_leb(program, opcode == DW_OP_consts);
    case DW_OP_breg0 ... DW_OP_breg31:
        return register_plus_offset(evaluation, opcode - DW_OP_breg0);
    case DW_OP_bregx:
        return register_plus_offset(evaluation, cursor_uleb(program));
    case DW_OP_dup:
        return peek(evaluation, 0);
    case DW_OP_over:
        return peek(evaluation, 1);
    case DW_OP_pick:
        return peek(evaluation, cursor_u8(program));
    case DW_OP_deref:
        return load(evaluation, evaluation->memory->word_size);
    case DW_OP_deref_size:
        return load(evaluation, cursor_u8(program));
    case DW_OP_abs: {
        uint64_t value = pop(evaluation);
        return as_signed(evaluation, value) < 0 ? -value : value;
    }
    case DW_OP_neg:
        return -pop(evaluation);
    case DW_OP_not:
        return ~pop(evaluation);
    case DW_OP_plus_uconst:
        return pop(evaluation) + cursor_uleb(program);
    default:
        return combine(evaluation, opcode);
    }
}

// Moves the top of the stack down by `count - 1` places.
static void rotate(Evaluation *evaluation, unsigned count) {
    if (evaluation->depth < count) {
        fail(evaluation, STEP_BAD_RULE);
        return;
    }
    uint64_t *lowest = evaluation->stack + evaluation->depth - count;
    uint64_t top = lowest[count - 1];
    memmove(lowest + 1, lowest, (count - 1) * sizeof *lowest);
    *lowest = top;
}

static void run_operation(Evaluation *evaluation) {
    Cursor *program = &evaluation->program;
    uint8_t opcode = cursor_u8(program);
    if (opcode == DW_OP_skip || opcode == DW_OP_bra) {
        int16_t distance = (int16_t)cursor_u16(program);
        if (opcode == DW_OP_skip || pop(evaluation))
            cursor_seek(program, cursor_offset(program) + (uint64_t)distance);
    } else if (opcode == DW_OP_swap || opcode == DW_OP_rot) {
        rotate(evaluation, opcode == DW_OP_swap ? 2 : 3);
    } else if (opcode == DW_OP_drop) {
        pop(evaluation);
    } else if (opcode != DW_OP_nop) {
        push(evaluation, compute(evaluation, opcode));
    }
}

StepOutcome expression_evaluate(Bytes operations, const Registers *registers, StackReader *memory,
                                const uint64_t *first, uint64_t *result) {
    Evaluation evaluation = {cursor_over(operations), registers, memory, .outcome = STEP_DONE};
    if (first)
        push(&evaluation, *first);
    for (unsigned count = 0; cursor_left(&evaluation.program) && evaluation.outcome == STEP_DONE;
         count++) {
        if (count == OPERATION_LIMIT)
            return STEP_BAD_RULE;
        run_operation(&evaluation);
    }
    *result = pop(&evaluation);
    return evaluation.program.failed ? STEP_BAD_RULE : evaluation.outcome;
}
