#include "record/walker.h"

#include "unwind/cpu.h"

void walker_init(Walker *walker, size_t frame_limit, bool stitches) {
    *walker = (Walker){memory_allocate(1, unwind_cache_size()),
                       {NEW_ARRAY(UnwindFrame, frame_limit), frame_limit},
                       stitches};
}

void walker_deinit(Walker *walker) {
    free(TAKE(walker->cache));
    free(TAKE(walker->walk.frames));
    stitcher_deinit(&walker->stitcher);
}

static void set_empty(UnwindResult *walk) {
    *walk = (UnwindResult){walk->frames, walk->capacity, .end = END_KERNEL_ONLY};
}

// The kernel announces an exec only a moment after it has replaced the memory. Until then the signs
// are a stack that cannot be read, and the system call as C libraries make it.
static bool is_in_unannounced_exec(const TrackedProcess *process, const SampleEvent *event) {
    if (event->stack.bytes.size || event->registers->arch == ARCH_UNKNOWN)
        return false;
    Bytes call = cpu_of(event->registers->arch)->exec_call;
    uint64_t start = registers_pc(event->registers) - call.size;
    const Region *region = address_space_find(&process->space, start);
    if (!region || !region->binary || !region->binary->object)
        return false;
    Bytes code = object_bytes_at(region->binary->object, start - region->code.bias);
    return call.size && code_starts_with(code, call);
}

static uint8_t walk_raw_stack(Walker *walker, const Tracker *tracker, TrackedThread *thread,
                              const SampleEvent *event) {
    TrackedProcess *process = thread->process;
    UnwindResult *walk = &walker->walk;
    UnwindTarget target = tracker_unwind_target(tracker, process);
    unwind_stack(walker->cache, &target, event->registers, &event->stack, walk);

    // In the middle of an exec the registers are the old program's and the memory the new one's,
    // and in the middle of an exit the memory has gone.
    bool between_programs =
        !process->has_run || thread->exited || is_in_unannounced_exec(process, event);
    if (between_programs && event->kernel.count && walk->end != END_COMPLETE && walk->count <= 1) {
        set_empty(walk);
        return 0;
    }
    process->has_run = true;
    uint64_t owner =
        hash_pair(hash_pair((uint64_t)thread->tid, process->layout), process->start_time);
    bool stitched = walker->stitches && stitcher_complete(&walker->stitcher, owner, walk);
    uint8_t flags =
        (stitched ? SAMPLE_STITCHED : 0) | (walk->flags & FRAME_GUESSED ? SAMPLE_GUESSED : 0);
    return flags | (walk->end == END_TRUNCATED && !event->stack.bytes.size ? SAMPLE_NO_STACK : 0);
}

// Where the binary is at hand its unwind data tells a root. Where it is not, the producer's word
// stands. An address that nothing maps is no root.
static bool ends_at_root(Walker *walker, const Tracker *tracker, TrackedProcess *process,
                         uint64_t address) {
    const Region *region = address_space_find(&process->space, address);
    if (!region || !region->binary || !region->binary->object)
        return region && region->binary;
    Registers registers = {.arch = region->binary->object->arch};
    registers_set(&registers, arch_info(registers.arch)->pc, address);
    registers_set(&registers, arch_info(registers.arch)->sp, STACK_PAGE_SIZE);
    UnwindFrame frame;
    UnwindResult walk = {&frame, 1};
    UnwindTarget target = tracker_unwind_target(tracker, process);
    unwind_stack(walker->cache, &target, &registers, &(StackCopy){.start = STACK_PAGE_SIZE}, &walk);
    return walk.end == END_COMPLETE;
}

static void copy_ready_chain(Walker *walker, const Tracker *tracker, TrackedProcess *process,
                             const SampleEvent *event) {
    UnwindResult *walk = &walker->walk;
    size_t count = MIN(event->user.count, walk->capacity);
    bool is_mapped = address_space_find(&process->space, call_chain_address(&event->user, 0));
    // A walk by frame pointers through code that keeps none goes on into data.
    for (walk->count = 0; walk->count < count; walk->count++) {
        uint64_t address = call_chain_address(&event->user, walk->count);
        if (is_mapped && !address_space_find(&process->space, address))
            break;
        walk->frames[walk->count] =
            (UnwindFrame){.address = address, .flags = walk->count ? FRAME_IS_CALLER : 0};
    }
    if (walk->count == count && (event->user_chain_is_cut || count < event->user.count))
        walk->end = END_TRUNCATED;
    else if (ends_at_root(walker, tracker, process, walk->frames[walk->count - 1].address))
        walk->end = END_COMPLETE;
    else
        walk->end = END_BROKEN;
}

SampledStack walker_walk(Walker *walker, Tracker *tracker, TrackedThread *thread,
                         const SampleEvent *event, uint64_t time) {
    UnwindResult *walk = &walker->walk;
    uint64_t pc = event->registers    ? registers_pc(event->registers)
                  : event->user.count ? call_chain_address(&event->user, 0)
                                      : 0;
    // Other threads may have cgroups of their own.
    uint64_t cgroup = thread->tid == thread->process->pid ? event->cgroup : 0;
    tracker_prepare(tracker, thread->process, pc, cgroup, time);
    set_empty(walk);
    uint8_t flags = 0;
    if (event->registers) {
        flags = walk_raw_stack(walker, tracker, thread, event);
    } else if (event->user.count) {
        copy_ready_chain(walker, tracker, thread->process, event);
        flags = SAMPLE_READY_CHAIN;
    }
    return (SampledStack){walk->frames, walk->count, event->kernel, walk->end, flags};
}
