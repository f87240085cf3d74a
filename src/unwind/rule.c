#include "unwind/rule.h"

#include "unwind/cpu.h"
#include "unwind/expression.h"
#include "unwind/go.h"
#include "unwind/repair.h"

bool rule_find(const UnwindTables *tables, uint64_t address, FullRule *rule) {
    if (go_covers(tables, address))
        return cpu_of(tables->arch)->recognize(tables, address, rule) ||
               go_rule_at(tables, address, rule);
    enum { LARGEST_TRAMPOLINE = 16 };
    Fde fde;
    bool has_fde = fde_find(tables, address, &fde);
    // Looking at code costs page faults, so look only where a planted return address can lead.
    if ((!has_fde || address + 1 == fde.end || fde.is_signal_frame ||
         fde.end - fde.start <= LARGEST_TRAMPOLINE) &&
        cpu_of(tables->arch)->recognize(tables, address, rule))
        return true;
    return has_fde && repair_rule_at(tables, &fde, address, rule);
}

static StepOutcome register_value(const Registers *registers, int32_t number, uint64_t *value) {
    if (!registers_has(registers, (unsigned)number))
        return STEP_NEEDS_REGISTER;
    *value = registers->value[number];
    return STEP_DONE;
}

static StepOutcome evaluate(const FullRule *rule, ValueRule source, StackReader *stack,
                            const Registers *registers, const uint64_t *cfa, uint64_t *value) {
    Cursor cursor = cursor_over(rule->expressions);
    cursor_seek(&cursor, (uint64_t)source.operand);
    Bytes operations = cursor_bytes(&cursor, cursor_uleb(&cursor));
    return expression_evaluate(operations, registers, stack, cfa, value);
}

static StepOutcome find_cfa(const FullRule *rule, StackReader *stack, const Registers *registers,
                            uint64_t *cfa) {
    if (rule->row.cfa.kind == VALUE_IS_EXPRESSION)
        return evaluate(rule, rule->row.cfa, stack, registers, nullptr, cfa);
    if (rule->row.cfa.kind != VALUE_IN_REGISTER)
        return STEP_BAD_RULE;
    StepOutcome outcome = register_value(registers, rule->row.cfa.operand, cfa);
    *cfa += (uint64_t)rule->row.cfa_offset;
    return outcome;
}

static StepOutcome recover(const FullRule *rule, unsigned number, StackReader *stack,
                           const Registers *registers, uint64_t cfa, uint64_t *value) {
    ValueRule source = rule->row.registers[number];
    uint64_t place = cfa + (uint64_t)source.operand;
    uint64_t sp = registers_sp(registers);
    switch (source.kind) {
    case VALUE_SAME:
        return register_value(registers, (int32_t)number, value);
    case VALUE_IN_REGISTER:
        return register_value(registers, source.operand, value);
    case VALUE_IS_OFFSET:
        *value = place;
        return STEP_DONE;
    case VALUE_IS_EXPRESSION:
        return evaluate(rule, source, stack, registers, &cfa, value);
    case VALUE_AT_EXPRESSION: {
        StepOutcome outcome = evaluate(rule, source, stack, registers, &cfa, &place);
        if (outcome != STEP_DONE)
            return outcome;
        // In a function that realigns the stack, GCC says "fp is saved where fp points" to the very
        // end. Once fp points outside the frame, it is the caller's already.
        if (place == registers->value[number] && !rule->is_signal_frame && place - sp >= cfa - sp)
            return register_value(registers, (int32_t)number, value);
        break;
    }
    case VALUE_AT_OFFSET:
        break;
    default:
        return STEP_NEEDS_REGISTER;
    }
    if (number == arch_info(registers->arch)->pc && stack_was_popped(place, sp))
        return STEP_BAD_RULE;
    *value = registers->value[number];
    SavedValue saved = stack_read_saved(stack, place, sp, value);
    return saved == SAVED_IS_RESTORED ? register_value(registers, (int32_t)number, value)
           : saved == SAVED_WAS_READ  ? STEP_DONE
                                      : STEP_NEEDS_MEMORY;
}

StepOutcome rule_apply(const FullRule *rule, StackReader *stack, Registers *registers) {
    if (rule_is_root(rule))
        return STEP_ROOT;
    const ArchInfo *arch = arch_info(registers->arch);
    const Cpu *cpu = cpu_of(registers->arch);
    uint64_t cfa = 0;
    uint64_t pc = 0;
    StepOutcome outcome = find_cfa(rule, stack, registers, &cfa);
    if (outcome == STEP_DONE)
        outcome = recover(rule, rule->return_register, stack, registers, cfa, &pc);
    if (outcome != STEP_DONE)
        return outcome;

    Registers caller = {.arch = registers->arch};
    registers_set(&caller, arch->sp, cfa);
    registers_set(&caller, arch->pc, pc & cpu->code_mask);
    for (unsigned number = 0; number < arch->pc; number++) {
        // The call itself overwrote the link register, so the caller's own value is not here.
        if (number == rule->return_register ||
            (number == arch->sp && rule->row.registers[number].kind <= VALUE_UNDEFINED))
            continue;
        uint64_t value;
        outcome = recover(rule, number, stack, registers, cfa, &value);
        if (outcome == STEP_DONE)
            registers_set(&caller, number, value);
        else if (number == arch->sp)
            return outcome;
    }
    *registers = caller;
    return STEP_DONE;
}

// Whether a compact rule can hold this, given what it means by an offset of 0.
static bool compact_offset(ValueRule source, int16_t *offset) {
    *offset = source.kind == VALUE_AT_OFFSET ? (int16_t)source.operand : 0;
    return source.kind == VALUE_SAME || (*offset < 0 && *offset == source.operand);
}

CompactRule rule_compact(Arch arch, const FullRule *rule) {
    enum { CFA_OFFSET_LIMIT = 1 << 24 };
    const CompactRule full = {.kind = RULE_FULL};
    const ArchInfo *info = arch_info(arch);
    const RuleRow *row = &rule->row;
    if (rule->is_signal_frame || rule->was_not_called)
        return full;
    if (rule_is_root(rule))
        return (CompactRule){.kind = RULE_ROOT};
    bool from_sp = row->cfa.operand == info->sp;
    CompactRule compact = {.kind = from_sp ? RULE_FROM_SP : RULE_FROM_FP,
                           .cfa_offset = (uint32_t)row->cfa_offset % CFA_OFFSET_LIMIT};
    if (row->cfa.kind != VALUE_IN_REGISTER || (!from_sp && row->cfa.operand != info->fp) ||
        row->cfa_offset != compact.cfa_offset || row->registers[info->sp].kind != VALUE_SAME ||
        !compact_offset(row->registers[rule->return_register], &compact.return_offset) ||
        !compact_offset(row->registers[info->fp], &compact.fp_offset))
        return full;
    if (!compact.return_offset)
        return rule->return_register == cpu_of(arch)->link_register ? compact : full;
    return from_sp && row->cfa_offset + compact.return_offset < 0 ? full : compact;
}

FullRule rule_expand(Arch arch, CompactRule rule) {
    const ArchInfo *info = arch_info(arch);
    uint8_t link = cpu_of(arch)->link_register;
    FullRule full = {
        {{VALUE_IN_REGISTER, rule.kind == RULE_FROM_SP ? info->sp : info->fp}, rule.cfa_offset},
        .return_register = link == NO_REGISTER ? info->pc : link};
    if (rule.return_offset)
        full.row.registers[full.return_register] = (ValueRule){VALUE_AT_OFFSET, rule.return_offset};
    if (rule.fp_offset)
        full.row.registers[info->fp] = (ValueRule){VALUE_AT_OFFSET, rule.fp_offset};
    return full;
}

CompactRule rule_find_compact(const UnwindTables *tables, uint64_t address) {
    FullRule rule;
    return rule_find(tables, address, &rule) ? rule_compact(tables->arch, &rule)
                                             : (CompactRule){.kind = RULE_NONE};
}
