#include "unwind/cfi.h"

#include <dwarf.h>

// Compilers nest remembered states one deep, and assembly two.
enum { REMEMBERED_LIMIT = 6 };
// The longest programs of real functions have tens of thousands of bytes.
enum { PROGRAM_LIMIT = 1 << 20 };
enum { PRIMARY_BITS = 0xc0 };

typedef struct {
    const Fde *fde;
    Cursor program;
    uint64_t location;
    RuleRow *row;
    RuleRow initial;
    RuleRow remembered[REMEMBERED_LIMIT];
    unsigned remembered_count;
    uint64_t described;
} Machine;

static ValueRule value_rule(Machine *machine, ValueKind kind, uint64_t operand) {
    if ((int64_t)operand != (int32_t)operand)
        cursor_fail(&machine->program);
    return (ValueRule){kind, (int32_t)operand};
}

// Vector and other registers play no part in finding a caller.
static void set_rule(Machine *machine, uint64_t number, ValueKind kind, uint64_t operand) {
    if (number < REGISTER_COUNT) {
        machine->row->registers[number] = value_rule(machine, kind, operand);
        machine->described |= UINT64_C(1) << number;
    }
}

static void restore_rule(Machine *machine, uint64_t number) {
    if (number < REGISTER_COUNT)
        machine->row->registers[number] = machine->initial.registers[number];
}

static uint64_t read_factored(Machine *machine, bool is_signed) {
    return cursor_leb(&machine->program, is_signed) * (uint64_t)machine->fde->data_alignment;
}

// Skips an expression, and gives its offset in the section.
static uint64_t read_expression(Machine *machine) {
    uint64_t offset = (uintptr_t)machine->program.at - (uintptr_t)machine->fde->section->bytes.data;
    cursor_skip(&machine->program, cursor_uleb(&machine->program));
    return offset;
}

// The instructions whose first operand is a register.
static void run_register_instruction(Machine *machine, uint8_t opcode, uint64_t number) {
    Cursor *program = &machine->program;
    RuleRow *row = machine->row;
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        set_rule(machine, number, VALUE_AT_OFFSET,
                 read_factored(machine, opcode == DW_CFA_offset_extended_sf));
        break;
    case DW_CFA_GNU_negative_offset_extended:
        set_rule(machine, number, VALUE_AT_OFFSET, -read_factored(machine, false));
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        set_rule(machine, number, VALUE_IS_OFFSET,
                 read_factored(machine, opcode == DW_CFA_val_offset_sf));
        break;
    case DW_CFA_restore_extended:
        restore_rule(machine, number);
        break;
    case DW_CFA_undefined:
        set_rule(machine, number, VALUE_UNDEFINED, 0);
        break;
    case DW_CFA_same_value:
        set_rule(machine, number, VALUE_SAME, 0);
        break;
    case DW_CFA_register:
        set_rule(machine, number, VALUE_IN_REGISTER, cursor_uleb(program));
        break;
    case DW_CFA_expression:
        set_rule(machine, number, VALUE_AT_EXPRESSION, read_expression(machine));
        break;
    case DW_CFA_val_expression:
        set_rule(machine, number, VALUE_IS_EXPRESSION, read_expression(machine));
        break;
    case DW_CFA_def_cfa:
        row->cfa_offset = (int64_t)cursor_uleb(program);
        row->cfa = value_rule(machine, VALUE_IN_REGISTER, number);
        break;
    case DW_CFA_def_cfa_sf:
        row->cfa_offset = (int64_t)read_factored(machine, true);
        row->cfa = value_rule(machine, VALUE_IN_REGISTER, number);
        break;
    case DW_CFA_def_cfa_register:
        row->cfa = value_rule(machine, VALUE_IN_REGISTER, number);
        break;
    default:
        cursor_fail(program);
    }
}

static void advance(Machine *machine, uint64_t steps) {
    machine->location += steps * machine->fde->code_alignment;
}

static void run_extended_instruction(Machine *machine, uint8_t opcode) {
    Cursor *program = &machine->program;
    RuleRow *row = machine->row;
    switch (opcode) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state: // signatures are stripped whether they are there or not
        break;
    case DW_CFA_set_loc:
        machine->location = fde_read_address(machine->fde, program);
        break;
    case DW_CFA_advance_loc1:
        advance(machine, cursor_u8(program));
        break;
    case DW_CFA_advance_loc2:
        advance(machine, cursor_u16(program));
        break;
    case DW_CFA_advance_loc4:
        advance(machine, cursor_u32(program));
        break;
    case DW_CFA_remember_state:
        if (machine->remembered_count == REMEMBERED_LIMIT)
            cursor_fail(program);
        else
            machine->remembered[machine->remembered_count++] = *row;
        break;
    case DW_CFA_restore_state:
        if (machine->remembered_count == 0)
            cursor_fail(program);
        else
            *row = machine->remembered[--machine->remembered_count];
        break;
    case DW_CFA_def_cfa_offset:
        row->cfa_offset = (int64_t)cursor_uleb(program);
        break;
    case DW_CFA_def_cfa_offset_sf:
        row->cfa_offset = (int64_t)read_factored(machine, true);
        break;
    case DW_CFA_def_cfa_expression:
        row->cfa = value_rule(machine, VALUE_IS_EXPRESSION, read_expression(machine));
        break;
    case DW_CFA_GNU_args_size:
        cursor_uleb(program);
        break;
    default:
        run_register_instruction(machine, opcode, cursor_uleb(program));
    }
}

static bool run(Machine *machine, Bytes instructions, uint64_t address) {
    if (instructions.size > PROGRAM_LIMIT)
        return false;
    machine->program = cursor_over(instructions);
    while (cursor_left(&machine->program) && machine->location <= address) {
        uint8_t opcode = cursor_u8(&machine->program);
        uint8_t operand = opcode & ~PRIMARY_BITS;
        switch (opcode & PRIMARY_BITS) {
        case DW_CFA_advance_loc:
            advance(machine, operand);
            break;
        case DW_CFA_offset:
            set_rule(machine, operand, VALUE_AT_OFFSET, read_factored(machine, false));
            break;
        case DW_CFA_restore:
            restore_rule(machine, operand);
            break;
        default:
            run_extended_instruction(machine, opcode);
        }
    }
    return !machine->program.failed;
}

bool cfi_rule_at(const Fde *fde, uint64_t address, FullRule *rule) {
    if (fde->return_register >= REGISTER_COUNT)
        return false;
    *rule = (FullRule){.expressions = fde->section->bytes,
                       .return_register = (uint8_t)fde->return_register,
                       .is_signal_frame = fde->is_signal_frame,
                       .was_not_called = fde->is_signal_frame};
    Machine machine; // mostly remembered rows, which need no clearing
    machine.fde = fde;
    machine.location = fde->start;
    machine.row = &rule->row;
    machine.initial = rule->row;
    machine.remembered_count = 0;
    machine.described = 0;
    if (!run(&machine, fde->initial_instructions, address))
        return false;
    machine.initial = rule->row;
    machine.described = 0;
    bool is_sound = run(&machine, fde->instructions, address);
    rule->described = machine.described;
    return is_sound;
}
