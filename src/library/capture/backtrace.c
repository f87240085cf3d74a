// The walk up this thread's own stack. It follows only pc, sp and fp by cached rules, and leaves
// whatever is not ordinary to the unwinder's full rules.
#include <spoor/spoor.h>

#include "library/capture/own_memory.h"
#include "library/capture/own_registers.h"
#include "library/capture/receipts.h"
#include "library/capture/shared_rules.h"
#include "unwind/cpu.h"

typedef struct {
    uint64_t pc, sp, fp; // of the next frame to report
    bool is_interrupted; // its pc is no return address
    bool has_ended;
    unsigned descents;
    Window window;
    // The code of an object that was met in this walk, and so cannot have been unloaded.
    uint64_t code_start, code_size;
    SharedKeys keys; // of that object
    // All registers of an earlier frame, from which those of this one can be worked out.
    Registers origin;
    bool origin_is_interrupted;
} OwnWalk;

static inline uint64_t strip_signature(uint64_t pc) {
    return IS_X86 ? pc : pc & cpu_aarch64.code_mask;
}

typedef enum { CODE_PERMANENT, CODE_OF_BUILD, CODE_WITH_RECEIPTS } CodeKind;

// The hot loop. Its speed is the latency from one return address to the next, which is two loads
// and a mask; all the checks run beside that chain.
__attribute__((always_inline, no_sanitize("address", "thread"))) static inline void **
take_ordinary_steps(OwnWalk *walk, void **out, void **end, CodeKind kind) {
    uint64_t pc = walk->pc;
    uint64_t sp = walk->sp;
    uint64_t fp = walk->fp;
    const uint64_t high = walk->window.high;
    const uint64_t code_start = walk->code_start;
    const uint64_t code_size = walk->code_size;
    const uint64_t key_offset = kind == CODE_PERMANENT ? 0 : walk->keys.offset;
    while (out < end && (kind == CODE_PERMANENT || pc - code_start < code_size)) {
        uint64_t key = pc + key_offset;
        SharedRule rule;
        if (!shared_find_ordinary(key, &rule) ||
            (kind == CODE_WITH_RECEIPTS && !receipt_holds(walk->keys.checked, key, rule)))
            break;
        uint64_t base = sp;
        if (UNLIKELY(rule & SHARED_FROM_FP)) {
            base = fp;
            if (UNLIKELY(fp > high))
                break;
        }
        uint64_t cfa = base + shared_cfa_offset(rule);
        uint64_t fp_place = base + shared_return_offset(rule) - shared_fp_gap(rule);
        if (UNLIKELY(cfa > high || (int64_t)fp_place < (int64_t)sp))
            break;
        *out++ = (void *)pc;
        pc = strip_signature(*(const uint64_t *)(base + shared_return_offset_early(key, rule)));
        uint64_t saved_fp = *(const volatile uint64_t *)fp_place;
        fp = shared_fp_gap(rule) ? saved_fp : fp;
        sp = cfa;
    }
    walk->pc = pc;
    walk->sp = sp;
    walk->fp = fp;
    return out;
}

// Out of line, so that its loops take no registers from the one for permanent code.
__attribute__((noinline, no_sanitize("address", "thread"))) static void **
take_steps_in_library(OwnWalk *walk, void **out, void **end) {
    return walk->keys.checked.size ? take_ordinary_steps(walk, out, end, CODE_WITH_RECEIPTS)
                                   : take_ordinary_steps(walk, out, end, CODE_OF_BUILD);
}

static StepOutcome apply(OwnWalk *walk, const FullRule *rule, Registers *registers) {
    StackCopy in_place = window_as_stack(&walk->window);
    StackReader stack = stack_reader(ARCH_HOST, &in_place);
    return rule_apply(rule, &stack, registers);
}

// Moves the origin past the current frame, with all registers.
static bool replay(OwnWalk *walk, FullRule *rule) {
    for (bool arrived = false; !arrived;) {
        const uint64_t *value = walk->origin.value;
        arrived = value[HOST_PC] == walk->pc && value[HOST_SP] == walk->sp;
        uint64_t address = value[HOST_PC] - !walk->origin_is_interrupted;
        uint64_t sp = value[HOST_SP];
        Loaded object;
        loaded_find(address, &object);
        if (!loaded_rule(&object, value[HOST_PC], walk->origin_is_interrupted, rule) ||
            apply(walk, rule, &walk->origin) != STEP_DONE ||
            (!arrived && value[HOST_SP] <= sp && ++walk->descents > DESCENT_LIMIT))
            return false;
        walk->origin_is_interrupted = rule->is_signal_frame;
    }
    return true;
}

static bool move_to(OwnWalk *walk, const Registers *caller, bool is_interrupted) {
    if (caller->value[HOST_SP] <= walk->sp && ++walk->descents > DESCENT_LIMIT)
        return false;
    walk->pc = caller->value[HOST_PC];
    walk->sp = caller->value[HOST_SP];
    walk->fp = caller->known & REGISTER_BIT(HOST_FP) ? caller->value[HOST_FP] : 0;
    walk->is_interrupted = is_interrupted;
    return true;
}

static bool step_by_full_rule(OwnWalk *walk, FullRule *rule) {
    Registers caller = {.arch = ARCH_HOST};
    registers_set(&caller, HOST_PC, walk->pc);
    registers_set(&caller, HOST_SP, walk->sp);
    if (walk->fp)
        registers_set(&caller, HOST_FP, walk->fp);
    StepOutcome outcome = apply(walk, rule, &caller);
    if (outcome == STEP_NEEDS_REGISTER ||
        (outcome == STEP_DONE && walk->fp && !(caller.known & REGISTER_BIT(HOST_FP)))) {
        if (!replay(walk, rule))
            return false;
        caller = walk->origin;
    } else if (outcome != STEP_DONE) {
        return false;
    } else if (rule->is_signal_frame) {
        walk->origin = caller;
        walk->origin_is_interrupted = true;
    }
    return move_to(walk, &caller, rule->is_signal_frame);
}

static bool step_out_of_signal(OwnWalk *walk) {
    if (!window_reach(&walk->window, walk->sp, walk->sp + SIGNAL_PC + 8))
        return false;
    registers_of_context((const ucontext_t *)(walk->sp + SIGNAL_CONTEXT), &walk->origin);
    walk->origin_is_interrupted = true;
    return move_to(walk, &walk->origin, true);
}

// Takes one step by a cached rule that the hot loop left: the frame was interrupted, or lies
// outside the window.
__attribute__((no_sanitize("address", "thread"))) static bool step_by_shared_rule(OwnWalk *walk,
                                                                                  SharedRule rule) {
    uint64_t base = rule & SHARED_FROM_FP ? walk->fp : walk->sp;
    uint64_t return_place = base + shared_return_offset(rule);
    uint64_t fp_place = return_place - shared_fp_gap(rule);
    if (fp_place < walk->sp || !window_reach(&walk->window, fp_place, return_place + 8))
        return false;
    walk->fp = shared_fp_gap(rule) ? *(const uint64_t *)fp_place : walk->fp;
    walk->pc = strip_signature(*(const uint64_t *)return_place);
    walk->sp = base + shared_cfa_offset(rule);
    walk->is_interrupted = false;
    return true;
}

static bool step_by_cache(OwnWalk *walk, const SharedKeys *keys) {
    uint64_t key = walk->pc + walk->is_interrupted + keys->offset;
    SharedRule rule;
    if (shared_find_ordinary(key, &rule))
        return (!keys->checked.size || receipt_holds(keys->checked, key, rule)) &&
               step_by_shared_rule(walk, rule);
    if (shared_has_mark(key, SHARED_TRAMPOLINE))
        walk->has_ended = !step_out_of_signal(walk);
    else if (shared_has_mark(key, SHARED_ROOT))
        walk->has_ended = true;
    else
        return false;
    return true;
}

// Steps past one frame of any kind. False if there is no frame here, but only a damaged stack.
static __attribute__((noinline)) bool take_any_step(OwnWalk *walk) {
    uint64_t address = walk->pc - !walk->is_interrupted;
    if (step_by_cache(walk, &(SharedKeys){}))
        return true;
    Loaded object;
    // A signal may well have come from a jump to nowhere.
    if (!loaded_find(address, &object) && !own_page_at(walk->pc).size) {
        walk->has_ended = true;
        return walk->is_interrupted;
    }
    SharedKeys keys;
    bool is_cached = shared_keys_of(&object, &keys);
    if (is_cached && keys.offset) {
        walk->code_start = object.start + 1;
        walk->code_size = object.end - object.start;
        walk->keys = keys;
        if (step_by_cache(walk, &keys))
            return true;
    }
    FullRule rule;
    bool has_rule = loaded_rule(&object, walk->pc, walk->is_interrupted, &rule);
    if (has_rule && is_cached)
        shared_put(&object, &keys, address + 1, &rule);
    walk->has_ended = !has_rule || !step_by_full_rule(walk, &rule);
    return true;
}

// Reports frames until the room or the stack ends, and returns the end of those stored.
static void **advance(OwnWalk *walk, void **out, void **end) {
    while (out < end && !walk->has_ended) {
        // Every place that the hot loop reads lies between sp and the window's end.
        if (!walk->is_interrupted && walk->window.low <= walk->sp && walk->sp < walk->window.high) {
            void **before = out;
            out = take_ordinary_steps(walk, out, end, CODE_PERMANENT);
            if (walk->code_size)
                out = take_steps_in_library(walk, out, end);
            if (out == end)
                break;
            if (out != before && walk->code_size)
                continue;
        }
        void *pc = (void *)walk->pc;
        walk->has_ended = shared_has_mark(walk->pc + walk->is_interrupted, SHARED_ROOT);
        if (walk->has_ended || take_any_step(walk))
            *out++ = pc;
    }
    return out;
}

static inline void start_at_origin(OwnWalk *walk) {
    walk->pc = walk->origin.value[HOST_PC];
    walk->sp = walk->origin.value[HOST_SP];
    walk->fp = walk->origin.value[HOST_FP];
}

// `walk` has nothing but its origin and its first frame yet. A call here would cost a warm walk
// about 3% more.
static inline __attribute__((always_inline)) int capture(OwnWalk *walk, void **frames, int capacity,
                                                         size_t skip) {
    if (capacity <= 0)
        return 0;
    walk->is_interrupted = walk->origin_is_interrupted;
    walk->has_ended = false;
    walk->descents = 0;
    walk->code_size = 0;
    uint64_t sp = walk->origin.value[HOST_SP];
    walk->window = walk->is_interrupted ? window_of_thread(sp) : window_of_caller(sp);
    for (void *skipped[16]; skip && !walk->has_ended;)
        skip -= (size_t)(advance(walk, skipped, skipped + MIN(skip, COUNT_OF(skipped))) - skipped);
    return (int)(advance(walk, frames, frames + capacity) - frames);
}

// The registers are those of the public function, whose own frame is skipped. They were taken at
// the end of an instruction that leaves the frame alone, so the pc serves as a return address.
static inline __attribute__((always_inline)) int capture_here(void **frames, int capacity,
                                                              int skip) {
    OwnWalk walk;
    registers_take(&walk.origin);
    walk.origin_is_interrupted = false;
    if (IS_X86) {
        // Here a frame pointer tells all of the caller's frame, which saves a step.
        const uint64_t *frame = __builtin_frame_address(0);
        walk.fp = frame[0];
        walk.pc = (uintptr_t)__builtin_return_address(0);
        walk.sp = (uintptr_t)__builtin_dwarf_cfa();
    } else {
        start_at_origin(&walk);
    }
    return capture(&walk, frames, capacity, (size_t)MAX(skip, 0) + !IS_X86);
}

__attribute__((noinline)) int spoor_backtrace(void **frames, int capacity) {
    return capture_here(frames, capacity, 0);
}

__attribute__((noinline)) int spoor_backtrace_skip(void **frames, int capacity, int skip) {
    return capture_here(frames, capacity, skip);
}

int spoor_backtrace_context(const void *context, void **frames, int capacity) {
    OwnWalk walk;
    registers_of_context(context, &walk.origin);
    walk.origin_is_interrupted = true;
    start_at_origin(&walk);
    return capture(&walk, frames, capacity, 0);
}
