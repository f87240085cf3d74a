// Checks the two ways in which we find a rule, all through one binary.
//
//   compare_rules libdw FILE    our reading of the CFI against libdw's, at every row
//   compare_rules trace FILE    what we infer from the machine code alone against the CFI
//
// It prints the addresses at which they differ, and then the counts.
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <inttypes.h>
#include <stdio.h>

#include "object/unwind_data.h"
#include "unwind/cfi.h"
#include "unwind/trace.h"

typedef struct {
    const UnwindTables *tables;
    Dwarf_CFI *theirs;
    uint64_t same, different, undecided;
} Comparison;

static void tally(Comparison *comparison, uint64_t address, bool is_same) {
    ++*(is_same ? &comparison->same : &comparison->different);
    if (!is_same)
        printf("%#" PRIx64 "\n", address);
}

// libdw adds operations of its own at both ends, to say what the result is.
static bool same_expression(const FullRule *rule, ValueRule ours, const Dwarf_Op *ops,
                            size_t count) {
    Cursor cursor = cursor_over(rule->expressions);
    cursor_seek(&cursor, (uint64_t)ours.operand);
    Bytes bytes = cursor_bytes(&cursor, cursor_uleb(&cursor));
    size_t matched = 0;
    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        if (op->atom == DW_OP_call_frame_cfa || op->atom == DW_OP_stack_value)
            continue;
        if (op->offset >= bytes.size || bytes.data[op->offset] != op->atom)
            return false;
        matched++;
    }
    return matched;
}

static bool same_cfa(const FullRule *rule, Dwarf_Frame *frame) {
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0)
        return false;
    if (rule->row.cfa.kind == VALUE_IS_EXPRESSION)
        return same_expression(rule, rule->row.cfa, ops, count);
    return count == 1 && ops->atom == DW_OP_bregx &&
           ops->number == (uint64_t)rule->row.cfa.operand &&
           ops->number2 == (uint64_t)rule->row.cfa_offset;
}

static bool same_register(const FullRule *rule, Dwarf_Frame *frame, int number, bool is_sp) {
    Dwarf_Op room[3];
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
        return false;
    ValueRule ours = rule->row.registers[number];
    bool is_value = count && ops[count - 1].atom == DW_OP_stack_value;
    switch (ours.kind) {
    case VALUE_SAME: // libdw fills in what the ABI says of registers that the CFI leaves out
        return count == 0 || (is_sp && count == 2 && is_value);
    case VALUE_UNDEFINED:
        return count == 0 && ops;
    case VALUE_IN_REGISTER:
        return count == 1 && ops->atom == DW_OP_regx && ops->number == (uint64_t)ours.operand;
    case VALUE_AT_OFFSET:
    case VALUE_IS_OFFSET:
        return count && ops->atom == DW_OP_call_frame_cfa &&
               is_value == (ours.kind == VALUE_IS_OFFSET) &&
               (count - is_value == 2 ? ops[1].number : 0) == (uint64_t)ours.operand;
    default:
        return is_value == (ours.kind == VALUE_IS_EXPRESSION) &&
               same_expression(rule, ours, ops, count);
    }
}

static bool same_row(const Comparison *comparison, uint64_t address, Dwarf_Frame *frame) {
    const ArchInfo *arch = arch_info(comparison->tables->arch);
    Fde fde;
    FullRule rule;
    bool is_signal_frame;
    int return_register = dwarf_frame_info(frame, nullptr, nullptr, &is_signal_frame);
    bool is_same = fde_find(comparison->tables, address, &fde) &&
                   cfi_rule_at(&fde, address, &rule) && same_cfa(&rule, frame) &&
                   rule.return_register == return_register &&
                   rule.is_signal_frame == is_signal_frame;
    for (int number = 0; is_same && number <= arch->pc; number++)
        is_same = same_register(&rule, frame, number, number == arch->sp);
    return is_same;
}

static void compare_with_libdw(Comparison *comparison, const Fde *fde) {
    for (uint64_t address = fde->start, end; address < fde->end; address = end) {
        SCOPED_FREE Dwarf_Frame *frame = nullptr;
        if (dwarf_cfi_addrframe(comparison->theirs, address, &frame) != 0) {
            comparison->undecided++;
            return;
        }
        dwarf_frame_info(frame, nullptr, &end, nullptr);
        tally(comparison, address,
              same_row(comparison, address, frame) && same_row(comparison, end - 1, frame));
    }
}

static void compare_with_trace(Comparison *comparison, const Fde *fde) {
    enum { STRIDE = 7 };
    Code code;
    code_init_whole(&code, comparison->tables);
    Instruction last = {.flow = FLOW_NEXT};
    for (uint64_t address = fde->start; address < fde->end && last.flow != FLOW_STOP;
         address += last.size) {
        bool after_call = last.flow == FLOW_CALL || last.flow == FLOW_CALL_INDIRECT;
        last = code_decode(&code, address);
        if (address % STRIDE || last.flow == FLOW_PADDING)
            continue;
        CompactRule told = rule_find_compact(comparison->tables, address - after_call);
        CompactRule traced;
        if (trace_to_return(&code, address, after_call ? TRACE_AFTER_CALL : 0, &traced) !=
                TRACE_CERTAIN ||
            traced.kind != told.kind)
            comparison->undecided++;
        else // on aarch64, the link register and its saved copy are equally good
            tally(comparison, address,
                  traced.cfa_offset == told.cfa_offset &&
                      (traced.return_offset == told.return_offset || !traced.return_offset));
    }
}

int main(int count, char **arguments) {
    SCOPED(object_release_scoped) Object *object = nullptr;
    SCOPED(error_free_scoped)
    Error *error =
        count == 3 ? object_open(nullptr, arguments[2], &object) : error_new("wrong usage");
    if (!object) {
        fprintf(stderr, "%s\n", error_message(error));
        return 2;
    }
    Comparison comparison = {unwind_data_tables(unwind_data_create(object, nullptr, 1))};
    comparison.theirs =
        dwarf_getcfi_elf(elf_memory((char *)object->image.data, object->image.size));
    bool traces = strcmp(arguments[1], "trace") == 0;
    Fde fde;
    for (uint64_t next = 0; fde_next(&comparison.tables->eh_frame, &next, &fde);)
        (traces ? compare_with_trace : compare_with_libdw)(&comparison, &fde);
    printf("same %" PRIu64 " different %" PRIu64 " undecided %" PRIu64 "\n", comparison.same,
           comparison.different, comparison.undecided);
    return 0;
}
