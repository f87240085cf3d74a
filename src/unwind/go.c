#include "unwind/go.h"

bool go_covers(const UnwindTables *tables, uint64_t address) {
    GoFunction function;
    // C code from cgo can lie between Go's functions, with an entry but no sizes.
    int32_t size;
    return tables->go && go_function_at(tables->go, address, &function) &&
           go_value_at(tables->go, &function, function.sp_values, address, &size);
}

bool go_find_frame(const UnwindTables *tables, uint64_t address, GoFrame *frame) {
    int32_t size = -1;
    if (tables && tables->go && go_function_at(tables->go, address, &frame->function))
        go_value_at(tables->go, &frame->function, frame->function.sp_values, address, &size);
    frame->size = (uint32_t)size;
    return size >= 0 && size < INT32_MAX - 64;
}

bool go_is_named(const GoFunction *function, const char *name) {
    return strncmp(function->name, "runtime.", 8) == 0 && strcmp(function->name + 8, name) == 0;
}

// mcall parks the goroutine for good, and starts the scheduler's stack afresh.
static bool is_root(const GoFunction *function) {
    return ((function->flags & GO_TOP_FRAME) && !go_is_named(function, "sigtramp")) ||
           go_is_named(function, "goexit") || go_is_named(function, "mstart") ||
           go_is_named(function, "rt0_go") || go_is_named(function, "mcall") ||
           strncmp(function->name, "_rt0_", 5) == 0;
}

void go_describe_frame(Arch arch, const GoFrame *frame, FullRule *rule) {
    const ArchInfo *info = arch_info(arch);
    int32_t size = (int32_t)frame->size;
    int32_t word = info->word_size;
    // A signal handler made it look as if the interrupted instruction had called these.
    bool was_injected =
        go_is_named(&frame->function, "asyncPreempt") || go_is_named(&frame->function, "sigpanic");
    *rule = (FullRule){.row.cfa = {VALUE_IN_REGISTER, info->sp},
                       .return_register = info->pc,
                       .is_signal_frame = was_injected};
    ValueRule *registers = rule->row.registers;
    if (arch != ARCH_AARCH64) {
        rule->row.cfa_offset = size + word;
        registers[info->pc] = (ValueRule){VALUE_AT_OFFSET, -word};
        if (size && arch == ARCH_X86_64)
            registers[info->fp] = (ValueRule){VALUE_AT_OFFSET, -2 * word};
        return;
    }
    int32_t injected_size = was_injected ? 2 * word : 0; // holds the interrupted link register
    rule->row.cfa_offset = size + injected_size;
    if (was_injected && size) {
        registers[AARCH64_LR] = (ValueRule){VALUE_AT_OFFSET, -injected_size};
    } else {
        rule->return_register = AARCH64_LR;
    }
    if (size)
        registers[rule->return_register] = (ValueRule){VALUE_AT_OFFSET, -size - injected_size};
}

bool go_rule_at(const UnwindTables *tables, uint64_t address, FullRule *rule) {
    GoFrame frame;
    if (!go_find_frame(tables, address, &frame))
        return false;
    go_describe_frame(tables->arch, &frame, rule);
    if (is_root(&frame.function)) {
        rule->row.registers[rule->return_register].kind = VALUE_UNDEFINED;
        return true;
    }
    return !(frame.function.flags & GO_WRITES_SP);
}
