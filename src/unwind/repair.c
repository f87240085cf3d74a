#include "unwind/repair.h"

#include "unwind/cfi.h"
#include "unwind/trace.h"

// The functions that are looked for here are smaller.
enum { THROWER_SIZE = 4096, SWITCHER_SIZE = 768 };

// A frame cannot keep its return address above its CFA. In aarch64's lazy-binding resolver, up to
// glibc 2.36 at least, that is the sign that the CFI leaves out what the PLT pushed.
static bool cover_saved_link(FullRule *rule) {
    enum { PUSHED = 16 };
    ValueRule *registers = rule->row.registers;
    ValueRule link = registers[rule->return_register];
    if (link.kind != VALUE_AT_OFFSET || link.operand != PUSHED / 2)
        return false;
    rule->row.cfa_offset += rule->row.cfa_offset < INT32_MAX ? PUSHED : 0;
    for (ValueRule *saved = registers; saved < registers + REGISTER_COUNT; saved++) {
        if (saved->kind == VALUE_AT_OFFSET && saved->operand > INT32_MIN + PUSHED)
            saved->operand -= PUSHED;
    }
    return true;
}

static bool rule_on_aarch64(const Fde *fde, uint64_t address, FullRule *rule) {
    // The resolver shows its sign only from its second instruction on.
    if (address == fde->start && cfi_rule_at(fde, address + 4, rule) && cover_saved_link(rule))
        return true;
    if (!cfi_rule_at(fde, address, rule))
        return false;
    cover_saved_link(rule);
    return true;
}

// The CFI of longjmp and setcontext takes the record that they load for a frame. What it then calls
// the caller is where they are going, often without its stack pointer.
static bool loads_context(Arch arch, const FullRule *rule) {
    const ArchInfo *info = arch_info(arch);
    const RuleRow *row = &rule->row;
    if (row->cfa_offset || row->cfa.kind != VALUE_IN_REGISTER || row->cfa.operand == info->sp ||
        row->cfa.operand == info->fp)
        return false;
    for (const ValueRule *saved = row->registers; saved < row->registers + info->pc; saved++) {
        if (saved->kind == VALUE_AT_OFFSET && saved->operand > 0)
            return true;
    }
    // At the very end, all is in registers again.
    return (rule->described >> rule->return_register & 1) &&
           row->registers[rule->return_register].kind != VALUE_AT_OFFSET;
}

// libgcc enters a handler by writing that frame's registers over those which its own function
// saved, and returning. Such a function also saves the two that carry the exception, which no
// ordinary one does.
static bool may_be_thrower(const Fde *fde, const FullRule *rule) {
    enum { EXCEPTION_REGISTERS = 1 << 0 | 1 << 1, ON_I386 = 1 << I386_EAX | 1 << I386_EDX };
    uint64_t wanted = fde->section->word_size == 4 ? ON_I386 : EXCEPTION_REGISTERS;
    return (rule->described & wanted) == wanted && fde->end - fde->start < THROWER_SIZE;
}

// It starts on that once its search has given _URC_INSTALL_CONTEXT.
static bool is_entering_handler(Code *code, const Fde *fde, uint64_t address) {
    enum { INSTALL_CONTEXT = 7 };
    uint8_t compared = 0;
    Instruction instruction;
    for (uint64_t at = fde->start; at < fde->end; at += MAX(instruction.size, 1)) {
        instruction = code_decode(code, at);
        compared = instruction.compared ? instruction.compared : compared;
        if (instruction.flow != FLOW_BRANCH || compared != INSTALL_CONTEXT)
            continue;
        compared = 0;
        uint64_t start =
            at + (instruction.if_equal ? (uint64_t)instruction.distance : instruction.size);
        CompactRule unused;
        if (trace_from_entry(code, start, address, false, &unused) >= REACH_AT_SOME_DEPTH ||
            trace_from_entry(code, start, address + 1, true, &unused) >= REACH_AT_SOME_DEPTH)
            return true;
    }
    return false;
}

// Empty CFI is right for a leaf, but is also what assembly gets whose author gave no directives.
static bool may_be_undescribed(const Fde *fde, const FullRule *rule) {
    enum { LONGEST_PADDING = 7 };
    static const uint8_t padding[LONGEST_PADDING];
    return !rule->described && fde->instructions.size <= LONGEST_PADDING &&
           memcmp(fde->instructions.data, padding, fde->instructions.size) == 0 &&
           fde->end - fde->start < SWITCHER_SIZE && !rule_is_root(rule);
}

// Puts the rule right if the code has moved sp. False if it has left its stack or overwritten its
// link register, as swapcontext does.
static bool follow_undescribed(Code *code, const Fde *fde, uint64_t address, FullRule *rule) {
    bool moves_sp = false;
    uint64_t at = fde->start;
    for (Instruction passed; (passed = code_decode(code, at)).size && at + passed.size <= address;
         at += passed.size) {
        moves_sp |= passed.sp_change != SP_ADD || passed.sp_before || passed.sp_after;
        if (passed.link.kind == MOVE_LOSE && !moves_sp)
            return false;
    }
    CompactRule traced;
    Reach reach = moves_sp ? trace_from_entry(code, fde->start, at, false, &traced) : REACH_NEVER;
    if (reach == REACH_SURELY)
        *rule = rule_expand(code->arch, traced);
    return reach != REACH_AT_SOME_DEPTH;
}

// The last instructions of glibc's setcontext have an FDE of their own, as if it were returning.
static bool ends_loading_context(const UnwindTables *tables, const Fde *fde, uint64_t address) {
    enum { LONGEST_TAIL = 3 };
    Fde before;
    FullRule rule;
    return address - fde->start < LONGEST_TAIL && fde_find(tables, fde->start - 1, &before) &&
           cfi_rule_at(&before, fde->start - 1, &rule) && loads_context(tables->arch, &rule);
}

// Out of line, as few rules need the stack that this takes.
static __attribute__((noinline)) bool code_shows_caller(const UnwindTables *tables, const Fde *fde,
                                                        uint64_t address, FullRule *rule) {
    Code code;
    code_init_whole(&code, tables);
    return rule->described ? !is_entering_handler(&code, fde, address)
                           : follow_undescribed(&code, fde, address, rule) &&
                                 !ends_loading_context(tables, fde, address);
}

bool repair_rule_at(const UnwindTables *tables, const Fde *fde, uint64_t address, FullRule *rule) {
    if (fde->is_signal_frame)
        return cfi_rule_at(fde, address, rule);
    if (!(tables->arch == ARCH_AARCH64 ? rule_on_aarch64 : cfi_rule_at)(fde, address, rule))
        return false;
    bool is_suspect = may_be_thrower(fde, rule) || may_be_undescribed(fde, rule);
    if (loads_context(tables->arch, rule) ||
        (is_suspect && !code_shows_caller(tables, fde, address, rule)))
        rule->row.cfa.kind = VALUE_UNDEFINED;
    return true;
}
