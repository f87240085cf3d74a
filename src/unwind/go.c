#include "unwind/go.h"

#include "unwind/code.h"
#include "unwind/go_runtime.h"
#include "unwind/go_table.h"

// How far below its frame record a function's frame may reach, for us to find it.
enum { SEARCH_WORDS = 256 };

typedef struct {
    GoFunction function;
    uint32_t size; // how far sp has moved since the function was entered
} GoFrame;

bool go_covers(const UnwindTables *tables, uint64_t address) {
    GoFunction function;
    // C code from cgo can lie between Go's functions, with an entry but no sizes.
    int32_t size;
    return tables->go && go_function_at(tables->go, address, &function) &&
           go_value_at(tables->go, &function, function.sp_values, address, &size);
}

static bool find_frame(const UnwindTables *tables, uint64_t address, GoFrame *frame) {
    int32_t size = -1;
    if (tables && tables->go && go_function_at(tables->go, address, &frame->function))
        go_value_at(tables->go, &frame->function, frame->function.sp_values, address, &size);
    frame->size = (uint32_t)size;
    return size >= 0 && size < INT32_MAX - 64;
}

static bool is_named(const GoFunction *function, const char *name) {
    return strncmp(function->name, "runtime.", 8) == 0 && strcmp(function->name + 8, name) == 0;
}

// mcall parks the goroutine for good, and starts the scheduler's stack afresh.
static bool is_root(const GoFunction *function) {
    return ((function->flags & GO_TOP_FRAME) && !is_named(function, "sigtramp")) ||
           is_named(function, "goexit") || is_named(function, "mstart") ||
           is_named(function, "rt0_go") || is_named(function, "mcall") ||
           strncmp(function->name, "_rt0_", 5) == 0;
}

static void describe_frame(Arch arch, const GoFrame *frame, FullRule *rule) {
    const ArchInfo *info = arch_info(arch);
    int32_t size = (int32_t)frame->size;
    int32_t word = info->word_size;
    // A signal handler made it look as if the interrupted instruction had called these.
    bool was_injected =
        is_named(&frame->function, "asyncPreempt") || is_named(&frame->function, "sigpanic");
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
    if (!find_frame(tables, address, &frame))
        return false;
    describe_frame(tables->arch, &frame, rule);
    if (is_root(&frame.function)) {
        rule->row.registers[rule->return_register].kind = VALUE_UNDEFINED;
        return true;
    }
    return !(frame.function.flags & GO_WRITES_SP);
}

// Whether `pc` follows a call to `callee`, maybe through a wrapper whose name starts the same.
static bool returns_from(const Walk *walk, uint64_t pc, const GoFunction *callee) {
    const CodeRegion *region = walk->region;
    Code code;
    uint64_t entry;
    GoFunction called;
    code_init(&code, walk->target, region, walk->sampled->arch);
    return pc - region->start < region->end - region->start &&
           code_call_before(&code, pc, &entry) == CALL_DIRECT &&
           go_function_at(region->tables->go, entry - region->bias, &called) &&
           strncmp(called.name, callee->name, strlen(callee->name)) == 0;
}

// Whether the frame that `pc` returns to, from `place`, ends with the frame record at `fp`.
static bool leads_to_record(const Walk *walk, uint64_t pc, uint64_t place, uint64_t fp) {
    GoFrame frame;
    return find_frame(walk->region->tables, pc - 1 - walk->region->bias, &frame) &&
           place + frame.size == fp;
}

static uint64_t field_of(const Walk *walk, uint64_t record, unsigned number) {
    uint64_t value = 0;
    if (record >= STACK_PAGE_SIZE)
        stack_read(&walk->stack, record + number * sizeof value, sizeof value, &value);
    return value;
}

// Go's code keeps its current `g` in r14.
static GoroutinePlace find_goroutine(Walk *walk) {
    if (walk->stack.copy.goroutine.sp)
        return walk->stack.copy.goroutine;
    const Registers *registers = walk_registers(walk, walk->result->count - 1);
    uint64_t current = registers_has(registers, X86_64_R14) ? registers->value[X86_64_R14] : 0;
    uint64_t thread = field_of(walk, current, GO_G_THREAD);
    if (!thread || field_of(walk, thread, 0) != current) // it is not the scheduler's own
        return (GoroutinePlace){0};
    for (unsigned choice = 0; choice < GO_M_GOROUTINE_CHOICES; choice++) {
        uint64_t goroutine = field_of(walk, thread, GO_M_GOROUTINE_FIRST + choice);
        if (field_of(walk, goroutine, GO_G_THREAD) == thread)
            return (GoroutinePlace){field_of(walk, goroutine, GO_G_SAVED_SP),
                                    field_of(walk, goroutine, GO_G_SAVED_PC)};
    }
    return (GoroutinePlace){GO_NO_GOROUTINE};
}

// morestack clears fp. It also serves to preempt, and is then the root of the scheduler's work.
static StackEnd step_out_of_morestack(Walk *walk, const GoFunction *function) {
    GoroutinePlace place = find_goroutine(walk);
    if (place.sp == GO_NO_GOROUTINE)
        return END_COMPLETE;
    if (place.sp && returns_from(walk, place.pc, function))
        return walk_push(walk, place.pc, place.sp, 0, FRAME_IS_CALLER);
    return END_TRUNCATED;
}

// For when fp was lost. The saved sp is at the return address, or at the frame record below it.
static StackEnd step_to_saved_sp(Walk *walk, const GoFunction *function) {
    uint64_t sp = find_goroutine(walk).sp;
    uint64_t pc;
    if (sp <= GO_NO_GOROUTINE || stack_spans(&walk->stack.copy, sp, 0))
        return END_TRUNCATED;
    for (uint64_t place = sp; place - sp <= sizeof pc; place += sizeof pc) {
        if (stack_read_word(&walk->stack, place, &pc) && returns_from(walk, pc, function))
            return walk_push(walk, pc, place + sizeof pc, 0, FRAME_IS_CALLER);
    }
    return END_TRUNCATED;
}

// sp may be on either stack, but on x86-64 fp stays on the old one: at this function's own frame
// record, or else at its caller's, whose frame ends with the return address that we want.
StackEnd go_step_across_stacks(Walk *walk) {
    const UnwindFrame *frame = walk_frame(walk);
    const StackReader *stack = &walk->stack;
    unsigned word = walk->arch->word_size;
    GoFrame go;
    FullRule rule;
    if (!find_frame(walk->region->tables, frame->address - walk->region->bias, &go))
        return END_BROKEN;
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
    bool has_record = walk->sampled->arch == ARCH_X86_64 && frame->fp;
    if (has_record && stack_read_word(stack, frame->fp + word, &pc) &&
        returns_from(walk, pc, &go.function) && stack_read_word(stack, frame->fp, &fp))
        return walk_push(walk, pc, frame->fp + 2 * word, fp, FRAME_IS_CALLER);

    describe_frame(walk->sampled->arch, &go, &rule);
    CompactRule unswitched = rule_compact(walk->sampled->arch, &rule);
    if (walk_apply_compact(walk, unswitched, &pc, &sp, &fp) == WALK_ON &&
        returns_from(walk, pc, &go.function))
        return walk_push(walk, pc, sp, fp, FRAME_IS_CALLER);

    if (walk->sampled->arch == ARCH_X86_64 && is_named(&go.function, "morestack"))
        return step_out_of_morestack(walk, &go.function);
    for (unsigned count = 1; has_record && count <= SEARCH_WORDS; count++) {
        uint64_t place = frame->fp - count * word;
        if (!stack_read_word(stack, place, &pc))
            break;
        if (returns_from(walk, pc, &go.function) && leads_to_record(walk, pc, place, frame->fp))
            return walk_push(walk, pc, place + word, frame->fp, FRAME_IS_CALLER);
    }
    return walk->sampled->arch == ARCH_X86_64 ? step_to_saved_sp(walk, &go.function)
                                              : END_TRUNCATED;
}
