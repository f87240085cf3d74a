#include "unwind/go_switch.h"

#include "unwind/code.h"
#include "unwind/go.h"
#include "unwind/go_runtime.h"

// How far below its frame record a function's frame may reach, for us to find it.
enum { SEARCH_WORDS = 256 };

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
    return go_find_frame(walk->region->tables, pc - 1 - walk->region->bias, &frame) &&
           place + frame.size == fp;
}

static uint64_t field_of(const Walk *walk, uint64_t record, unsigned number) {
    uint64_t value = 0;
    if (record >= STACK_PAGE_SIZE)
        stack_read(&walk->stack, record + number * sizeof value, sizeof value, &value);
    return value;
}

// Go's code keeps its current `g` in r14 or x28; on i386, in no register. A step across stacks
// loses the registers, so this is the last value that was known.
static uint64_t find_current(Walk *walk) {
    unsigned holder = walk->sampled->arch == ARCH_AARCH64 ? GO_AARCH64_G : X86_64_R14;
    uint64_t current = 0;
    for (size_t number = 0; number < walk->result->count; number++) {
        const Registers *registers = walk_registers(walk, number);
        current = registers_has(registers, holder) ? registers->value[holder] : current;
    }
    return current;
}

static GoroutinePlace find_goroutine(Walk *walk) {
    if (walk->stack.copy.goroutine.sp)
        return walk->stack.copy.goroutine;
    uint64_t current = find_current(walk);
    uint64_t thread = field_of(walk, current, GO_G_THREAD);
    if (!thread || field_of(walk, thread, 0) != current) // it is not the scheduler's own
        return (GoroutinePlace){};
    for (unsigned choice = 0; choice < GO_M_GOROUTINE_CHOICES; choice++) {
        uint64_t goroutine = field_of(walk, thread, GO_M_GOROUTINE_FIRST + choice);
        if (field_of(walk, goroutine, GO_G_THREAD) == thread)
            return (GoroutinePlace){field_of(walk, goroutine, GO_G_SAVED_SP),
                                    field_of(walk, goroutine, GO_G_SAVED_PC),
                                    field_of(walk, goroutine, GO_G_SAVED_LINK)
                                        ?: field_of(walk, goroutine, GO_G_SAVED_LINK + 1)};
    }
    return (GoroutinePlace){GO_NO_GOROUTINE};
}

// morestack clears fp. It also serves to preempt, and is then the root of the scheduler's work.
static StackEnd step_out_of_morestack(Walk *walk, const GoFunction *function) {
    GoroutinePlace place = find_goroutine(walk);
    if (place.sp == GO_NO_GOROUTINE)
        return END_COMPLETE;
    if (!place.sp || !returns_from(walk, place.pc, function))
        return END_TRUNCATED;
    StackEnd end = walk_push(walk, place.pc, place.sp, 0, FRAME_IS_CALLER);
    if (end != WALK_ON || walk->sampled->arch != ARCH_AARCH64)
        return end;
    // The function that needs more stack has not yet stored its link register there.
    return walk_push(walk, place.link, place.sp, 0, FRAME_IS_CALLER);
}

// Steps to the caller if a return address from the function lies at `place`.
static bool try_return_at(Walk *walk, const GoFrame *go, uint64_t place, uint64_t fp,
                          StackEnd *end) {
    uint64_t pc;
    if (!stack_read_word(&walk->stack, place, &pc) || !returns_from(walk, pc, &go->function))
        return false;
    // On aarch64 it is the lowest word of the frame, and elsewhere the highest.
    uint64_t sp = place + (walk->sampled->arch == ARCH_AARCH64 ? go->size : walk->arch->word_size);
    *end = walk_push(walk, pc, sp, fp, FRAME_IS_CALLER);
    return true;
}

// A function that moves to another stack mostly leaves fp in its frame on the old one.
static bool try_own_record(Walk *walk, const GoFrame *go, StackEnd *end) {
    uint64_t fp = walk_frame(walk)->fp;
    uint64_t saved_fp;
    if (!fp)
        return false;
    if (walk->sampled->arch == ARCH_I386) // it holds the old sp
        return try_return_at(walk, go, fp + go->size, 0, end);
    // Our rules do not restore fp on aarch64, so after Go's own frames it is an inner one's.
    if (walk->sampled->arch == ARCH_AARCH64)
        return !go_is_named(&go->function, "systemstack") &&
               try_return_at(walk, go, fp + 8, 0, end);
    return stack_read_word(&walk->stack, fp, &saved_fp) &&
           try_return_at(walk, go, fp + 8, saved_fp, end);
}

static bool try_same_stack(Walk *walk, const GoFrame *go, StackEnd *end) {
    FullRule rule;
    go_describe_frame(walk->sampled->arch, go, &rule);
    Caller caller;
    if (walk_apply_compact(walk, rule_compact(walk->sampled->arch, &rule), &caller) != WALK_ON ||
        !returns_from(walk, caller.pc, &go->function))
        return false;
    *end = walk_push(walk, caller.pc, caller.sp, caller.fp, FRAME_IS_CALLER);
    return true;
}

// On x86-64, a function without a record leaves fp at its caller's, whose frame ends with the
// return address that we want.
static bool try_callers_record(Walk *walk, const GoFrame *go, StackEnd *end) {
    uint64_t fp = walk->sampled->arch == ARCH_X86_64 ? walk_frame(walk)->fp : 0;
    uint64_t pc;
    for (uint64_t place = fp - 8;
         fp && fp - place <= SEARCH_WORDS * 8 && stack_read_word(&walk->stack, place, &pc);
         place -= 8) {
        if (returns_from(walk, pc, &go->function) && leads_to_record(walk, pc, place, fp))
            return try_return_at(walk, go, place, fp, end);
    }
    return false;
}

// The goroutine's saved sp is at the return address, or at a frame record below it.
static bool try_saved_sp(Walk *walk, const GoFrame *go, StackEnd *end) {
    uint64_t sp = find_goroutine(walk).sp;
    return sp > GO_NO_GOROUTINE &&
           (try_return_at(walk, go, sp, 0, end) ||
            (walk->sampled->arch == ARCH_X86_64 && try_return_at(walk, go, sp + 8, 0, end)));
}

// sp may be on either stack, so each way to the caller is checked against the call itself.
StackEnd go_step_across_stacks(Walk *walk) {
    GoFrame go;
    if (!go_find_frame(walk->region->tables, walk_frame(walk)->address - walk->region->bias, &go))
        return END_BROKEN;
    StackEnd end = END_TRUNCATED;
    if (try_own_record(walk, &go, &end) || try_same_stack(walk, &go, &end))
        return end;
    if (go_is_named(&go.function, "morestack"))
        return step_out_of_morestack(walk, &go.function);
    return try_callers_record(walk, &go, &end) || try_saved_sp(walk, &go, &end) ? end
                                                                                : END_TRUNCATED;
}
