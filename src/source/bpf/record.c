#include "source/bpf/record.h"

#include "source/perf/registers.h"

// Copying this much more than a walk needs is not worth the risk of a wrong hint.
constexpr size_t TOLERATED_EXCESS = 32 * KIB;
constexpr size_t LEAST_WINDOW = 32 * KIB;

static_assert(+COPY_PAGE == +STACK_PAGE_SIZE, "holes are counted in the same pages");

static bool decode_registers(const __u64 *saved, Registers *registers) {
#ifdef __x86_64__
    // Where pt_regs has ax, bx, cx, dx, si, di, bp, sp, ip and r8 to r15, which is perf's order.
    static const uint8_t places[] = {10, 5, 11, 12, 13, 14, 4, SAVED_SP, SAVED_PC,
                                     9,  8, 7,  6,  3,  2,  1, 0};
    uint64_t values[COUNT_OF(places)];
    for (size_t i = 0; i < COUNT_OF(places); i++)
        values[i] = saved[places[i]];
    uint64_t mask = 0xff01ff;
#else
    const __u64 *values = saved;
    uint64_t mask = (UINT64_C(1) << REGISTER_COUNT) - 1;
#endif
    return perf_registers_decode(ARCH_HOST, MODE_IS_32_BIT(saved[SAVED_MODE]), mask,
                                 (const uint8_t *)values, registers);
}

static bool has_holes(const StackRecord *record) {
    size_t span = record->stack_start % COPY_PAGE + record->stack_size;
    for (size_t i = 0; i * 8 * COPY_PAGE < span; i++) {
        if (record->holes[i])
            return true;
    }
    return false;
}

static bool read_other_stack(void *context, uint64_t address, void *out, size_t size) {
    const StackRecord *record = context;
    Bytes other = {record->stack + record->other_offset, record->other_size};
    Bytes wanted = bytes_slice(other, address - record->other_start, size);
    size_t page = (record->other_offset + address - record->other_start) / COPY_PAGE;
    if (!wanted.size || record->holes[page / 8] >> page % 8 & 1)
        return false;
    memcpy(out, wanted.data, size);
    return true;
}

DecodedKind stack_record_decode(const StackRecord *record, DecodedRecord *decoded) {
    decoded->event = (Event){EVENT_SAMPLE, (pid_t)record->pid, (pid_t)record->tid, record->time,
                             .sample = {record->weight, STATE_RUNNING, record->cpu,
                                        .kernel = {record->kernel, record->kernel_count},
                                        .cgroup = record->cgroup}};
    SampleEvent *sample = &decoded->event.sample;
    if (record->has_user && decode_registers(record->saved, &decoded->registers)) {
        sample->registers = &decoded->registers;
        sample->stack =
            (StackCopy){record->stack_start,
                        {record->stack + record->stack_start % COPY_PAGE, record->stack_size},
                        has_holes(record) ? (const uint64_t *)record->holes : nullptr,
                        record->reaches_top,
                        read_other_stack,
                        (void *)record,
                        {record->goroutine_sp, record->goroutine_pc, record->goroutine_link}};
    } else if (record->has_user) {
        sample->user = (CallChain){&record->saved[SAVED_PC], 1};
        sample->user_chain_is_cut = true;
    }
    return DECODED_EVENT;
}

// A thread with one stack of its own making gets that stack's top. One with several, as in Go or
// with coroutines, gets a window of twice the deepest seen.
void stack_record_learn(const StackRecord *record, const UnwindResult *walk, size_t stack_limit,
                        StackHint *hint) {
    if (record->reaches_top || record->goroutine_sp || !walk->count)
        return;
    uint64_t top = MAX(walk->top, walk->frames[walk->count - 1].sp);
    uint64_t depth = top - record->stack_start;
    bool is_ours = hint->tid == record->tid;
    if (walk->end == END_TRUNCATED) {
        // No larger copy helps a walk that went on to another stack.
        if (depth >= stack_limit || record->stack_size >= stack_limit)
            return;
        depth = 2 * MAX(depth, record->stack_size);
        top = record->stack_start + record->stack_size;
    } else {
        // A broken walk says little about the top, so it counts only against gross waste.
        uint64_t excess = walk->end == END_COMPLETE ? TOLERATED_EXCESS : FIRST_WINDOW / 2;
        bool is_windowed = is_ours && hint->window && record->stack_start < hint->top;
        if (depth >= stack_limit || (!is_windowed && depth + excess > record->stack_size))
            return;
        if (walk->end == END_COMPLETE && (!is_ours || (!hint->window && hint->top == top))) {
            *hint = (StackHint){record->tid, 0, top};
            return;
        }
    }
    uint64_t window = MAX(MAX(2 * depth, LEAST_WINDOW), is_ours ? hint->window : 0);
    *hint = (StackHint){record->tid, (uint32_t)MIN(window, stack_limit),
                        MAX(top, is_ours ? hint->top : 0)};
}
