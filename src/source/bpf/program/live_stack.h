// Where the live part of the running thread's stack begins and ends.
#pragma once

#include "source/bpf/program/sample.h"

enum {
    PF_KTHREAD = 0x00200000,
    OTHER_STACK_LIMIT = 2 * CHUNK,
    RED_ZONE = 128,
    // The arguments' count at start_stack, and whatever else a root frame may look at.
    TOP_MARGIN = 64,
    // A top further above the stack pointer than this belongs to some other stack.
    STACK_REACH = 128 << 20,
};

StackHint hints[HINT_SLOTS];

static __always_inline __u64 thread_pointer(void *task, __u64 mode) {
    if (!MODE_IS_32_BIT(mode))
        return OWN_FIELD(__u64, task, task_thread_pointer);
    __u64 descriptor = layout.task_segments ? FIELD(__u64, task, task_segments) : 0;
    return (descriptor >> 16 & 0xffffff) | (descriptor >> 32 & 0xff000000);
}

// glibc and musl both keep a thread's own data just above its stack.
static __always_inline Extent live_stack(void *task, void *mm, __u64 sp, const __u64 *saved,
                                         __u32 tid, GoStacks *go) {
    __u64 mode = *(const __u16 *)&saved[SAVED_MODE];
    __u64 height = OWN_FIELD(__u64, mm, mm_start_stack) + TOP_MARGIN - sp;
    __u64 own_data = thread_pointer(task, mode);
    __u64 above_own_data = own_data - sp;
    __u64 on_signal_stack = sp - OWN_FIELD(__u64, task, task_signal_stack);
    __u64 signal_stack_size = OWN_FIELD(__u64, task, task_signal_stack_size);
    const StackHint *hint = &hints[tid % HINT_SLOTS];
    bool reaches_top = false;
    // Few programs but Go's give each thread so large a signal stack.
    if (signal_stack_size >= GO_SIGNAL_STACK && !MODE_IS_32_BIT(mode))
        find_go_stacks(go, own_data, sp, saved);
    if (on_signal_stack < signal_stack_size)
        height = signal_stack_size - on_signal_stack;
    else if (go->top)
        height = go->top - sp;
    else if (height < STACK_REACH && height < above_own_data)
        reaches_top = true;
    else if (hint->tid == tid && hint->top - sp < (hint->window ? hint->top : STACK_REACH))
        height = hint->window ? hint->window : hint->top + TOP_MARGIN - sp;
    else
        height = above_own_data < STACK_REACH ? above_own_data : FIRST_WINDOW;
    __u64 size = height + RED_ZONE;
    if (size > stack_limit)
        return (Extent){sp - RED_ZONE, stack_limit, false};
    return (Extent){sp - RED_ZONE, size, reaches_top};
}

static __always_inline void place_copies(Sample *sample) {
    sample->span = sample->stack.start % COPY_PAGE + sample->stack.size;
    __u64 offset = (sample->span + CHUNK - 1) / CHUNK * CHUNK;
    __u64 size = sample->go.other_high - sample->go.other_low / COPY_PAGE * COPY_PAGE;
    size = size < OTHER_STACK_LIMIT ? size : OTHER_STACK_LIMIT;
    if (size && offset + size <= stack_limit) {
        sample->other_offset = offset;
        sample->other_size = size;
        sample->span = offset + size;
    }
}

__noinline int find_user_stack(Sample *sample) {
    void *task = bpf_get_current_task_btf();
    void *mm = OWN_FIELD(void *, task, task_mm);
    // From the moment that exec replaces the memory until it is done, end_code is 0.
    if (!sample || !mm || (OWN_FIELD(__u32, task, task_flags) & PF_KTHREAD) ||
        !OWN_FIELD(__u64, mm, mm_end_code))
        return 0;
    const __u64 *saved = (const __u64 *)bpf_task_pt_regs(task);
    __u64 sp = saved[SAVED_SP];
    if (!sp) // as in io_uring's workers
        return 0;
    sample->registers = (__u64)saved;
    sample->stack = live_stack(task, mm, sp, saved, sample->tid, &sample->go);
    place_copies(sample);
    return 0;
}
