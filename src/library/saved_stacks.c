// The public calls for stacks that somebody else sampled.
#include <errno.h>

#include "library/public_error.h"
#include "library/unwinder.h"
#include "unwind/walk.h"

static_assert(SPOOR_CPU_X86_64 == +ARCH_X86_64 && SPOOR_CPU_I386 == +ARCH_I386 &&
                  SPOOR_CPU_AARCH64 == +ARCH_AARCH64 &&
                  sizeof((spoor_registers){}.value) == sizeof((Registers){}.value),
              "the public registers mirror the unwinder's");

static Arch arch_of_cpu(spoor_cpu cpu) {
    return cpu == SPOOR_CPU_NATIVE      ? ARCH_HOST
           : (unsigned)cpu < ARCH_COUNT ? (Arch)cpu
                                        : ARCH_UNKNOWN;
}

spoor_registers spoor_registers_of(spoor_cpu cpu, uint64_t ip, uint64_t sp, uint64_t fp) {
    const ArchInfo *arch = arch_info(arch_of_cpu(cpu));
    spoor_registers registers = {cpu, UINT64_C(1) << arch->pc | UINT64_C(1) << arch->sp |
                                          UINT64_C(1) << arch->fp};
    registers.value[arch->pc] = ip;
    registers.value[arch->sp] = sp;
    registers.value[arch->fp] = fp;
    return registers;
}

typedef struct {
    pid_t pid;
    const spoor_mapping *mappings;
    size_t count;
} Description;

static Error *describe(spoor_unwinder *unwinder, void *context) {
    const Description *job = context;
    return processes_describe(&unwinder->processes, job->pid, job->mappings, job->count);
}

spoor_error *spoor_unwinder_set_mappings(spoor_unwinder *unwinder, pid_t pid,
                                         const spoor_mapping *mappings, size_t count) {
    return public_error(unwinder_run(unwinder, describe, &(Description){pid, mappings, count}));
}

void spoor_unwinder_forget(spoor_unwinder *unwinder, pid_t pid) {
    if (!unwinder->is_spoiled)
        processes_forget(&unwinder->processes, pid);
}

typedef struct {
    const spoor_sample *sample;
    size_t depth_limit;
    spoor_trace **trace; // null if no names are wanted
    Registers registers;
    StackCopy stack;
} Unwinding;

static Error *unwind_sample(spoor_unwinder *unwinder, void *context) {
    Unwinding *job = context;
    const spoor_sample *sample = job->sample;
    Registers *registers = &job->registers;
    registers->arch = arch_of_cpu(sample->registers.cpu);
    if (registers->arch == ARCH_UNKNOWN)
        return error_system(EINVAL, "the sample's CPU is not one of spoor_cpu");
    const ArchInfo *arch = arch_info(registers->arch);
    registers->known = sample->registers.known & ((UINT64_C(2) << arch->pc) - 1);
    memcpy(registers->value, sample->registers.value, sizeof registers->value);
    if (!registers_has(registers, arch->pc) || !registers_has(registers, arch->sp))
        return error_system(EINVAL, "a sample needs its program counter and its stack pointer");
    job->stack =
        (StackCopy){sample->stack_address ? sample->stack_address : registers_sp(registers),
                    {sample->stack, sample->stack ? sample->stack_size : 0}};
    TRY(unwinder_walk(unwinder, sample->pid, registers, &job->stack, job->depth_limit));
    if (job->trace)
        *job->trace = unwinder_trace(unwinder, 0);
    return nullptr;
}

spoor_error *spoor_unwind_trace(spoor_unwinder *unwinder, const spoor_sample *sample,
                                size_t depth_limit, spoor_trace **trace) {
    *trace = nullptr;
    return public_error(
        unwinder_run(unwinder, unwind_sample, &(Unwinding){sample, depth_limit, trace}));
}

// Registers beyond pc, sp and fp cost more than the walk itself, so they wait until asked for.
typedef struct {
    spoor_step public;
    spoor_unwinder *unwinder;
    const Unwinding *job;
    bool has_replay;
    Walk replay;
    spoor_registers *wanted;
} Step;

static Error *recover_registers(spoor_unwinder *unwinder, void *context) {
    Step *step = context;
    if (!step->has_replay)
        walk_init(&step->replay, unwinder->rules, &unwinder->target, &step->job->registers,
                  &step->job->stack, &unwinder->walk);
    step->has_replay = true;
    const Registers *registers = walk_registers(&step->replay, step->public.depth);
    step->wanted->known = registers->known;
    memcpy(step->wanted->value, registers->value, sizeof registers->value);
    return nullptr;
}

void spoor_step_registers(const spoor_step *public, spoor_registers *registers) {
    Step *step = CONTAINER_OF(public, Step, public);
    *registers = (spoor_registers){step->job->sample->registers.cpu};
    step->wanted = registers;
    error_free(unwinder_run(step->unwinder, recover_registers, step));
}

// The callbacks run outside the memory guard, so they are free to throw or jump away.
spoor_error *spoor_unwind(spoor_unwinder *unwinder, const spoor_sample *sample, size_t depth_limit,
                          spoor_step_callback *callback, void *context, spoor_end *end) {
    Unwinding job = {sample, depth_limit};
    Error *error = unwinder_run(unwinder, unwind_sample, &job);
    if (error)
        return public_error(error);
    spoor_end reason = unwinder_end(unwinder);
    Step step = {.unwinder = unwinder, .job = &job};
    for (size_t depth = 0; depth < unwinder->walk.count && reason != SPOOR_END_STOPPED; depth++) {
        const UnwindFrame *frame = &unwinder->walk.frames[depth];
        step.public = (spoor_step){depth, frame_pc(frame), frame->sp, frame->flags & FRAME_GUESSED};
        if (!callback(&step.public, context))
            reason = SPOOR_END_STOPPED;
    }
    if (end)
        *end = reason;
    return nullptr;
}
