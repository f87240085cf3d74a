// A Go thread runs on a goroutine's stack, or on its own system or signal
// stack on a goroutine's behalf. The runtime's data says where each begins and ends.
#pragma once

#include "source/bpf/program/settings.h"
#include "unwind/go_runtime.h"

enum { GO_SIGNAL_STACK = 32 << 10, GO_SCHEDULER_DEPTH = 8 << 10, GO_M_SIZE = 1024 };
#ifdef __aarch64__
enum { GO_STORED_G = 16 };
#else
enum { GO_STORED_G = -8 };
#endif

typedef struct {
    __u64 top; // of the stack that sp is in, or 0 if Go does not know better than the kernel
    // The live part of the stack that the thread came from, if any.
    __u64 other_low, other_high;
    __u64 saved_sp, saved_pc, saved_link; // as in StackCopy.goroutine
} GoStacks;

typedef struct {
    __u64 words[GO_G_WORDS];
} Goroutine;

// A read that fails costs a page fault, so what cannot be a pointer is not tried.
static __always_inline bool read_go_record(void *out, __u32 size, __u64 address) {
    return address >= 65536 && address >> 48 == 0 && address % 8 == 0 &&
           !bpf_probe_read_user(out, size, (void *)address);
}

static __always_inline bool goroutine_holds(const Goroutine *g, __u64 sp) {
    return sp >= g->words[GO_G_STACK_LOW] && sp < g->words[GO_G_STACK_HIGH];
}

// `current` may be the thread's current `g`. `own_storage` is the thread pointer.
__noinline int follow_goroutine(GoStacks *stacks, __u64 current, __u64 own_storage, __u64 sp) {
    __u64 choices[GO_M_GOROUTINE_CHOICES];
    Goroutine g;
    if (!stacks || !read_go_record(&g, sizeof g, current))
        return 0;
    __u64 thread = g.words[GO_G_THREAD];
    __u64 scheduler;
    __u64 schedulers_thread;
    if (g.words[GO_G_STACK_HIGH] - g.words[GO_G_STACK_LOW] > 1 << 30 ||
        !read_go_record(&scheduler, sizeof scheduler, thread) ||
        !read_go_record(&schedulers_thread, sizeof thread, scheduler + 8 * GO_G_THREAD) ||
        schedulers_thread != thread ||
        !read_go_record(choices, sizeof choices, thread + 8 * GO_M_GOROUTINE_FIRST))
        return 0;
    // With cgo the storage is libc's, and there may be frames of C above Go's idea of the top.
    if (goroutine_holds(&g, sp) && (!own_storage || own_storage - thread < GO_M_SIZE))
        stacks->top = g.words[GO_G_STACK_HIGH];
    stacks->saved_sp = GO_NO_GOROUTINE;
    for (int choice = 0; choice < GO_M_GOROUTINE_CHOICES; choice++) {
        if (!read_go_record(&g, sizeof g, choices[choice]) || g.words[GO_G_THREAD] != thread)
            continue;
        stacks->saved_sp = g.words[GO_G_SAVED_SP];
        stacks->saved_pc = g.words[GO_G_SAVED_PC];
        stacks->saved_link = g.words[GO_G_SAVED_LINK] ?: g.words[GO_G_SAVED_LINK + 1];
        if (goroutine_holds(&g, sp)) {
            stacks->top = g.words[GO_G_STACK_HIGH];
        } else {
            // A signal or a call of the vdso leaves the goroutine without saving its sp.
            bool was_saved = current == scheduler && goroutine_holds(&g, stacks->saved_sp);
            stacks->other_low = was_saved ? stacks->saved_sp : g.words[GO_G_STACK_LOW];
            stacks->other_high = g.words[GO_G_STACK_HIGH];
        }
        return 0;
    }
    // With no goroutine, a signal can only have interrupted the scheduler.
    if (read_go_record(&g, sizeof g, scheduler) && !goroutine_holds(&g, sp)) {
        stacks->other_high = g.words[GO_G_STACK_HIGH];
        stacks->other_low = stacks->other_high - GO_SCHEDULER_DEPTH;
    }
    return 0;
}

// The current `g` is the word of thread-local storage that is nearest to the thread pointer. On
// aarch64 that holds only with cgo, and it is in a register whenever Go's own code runs.
static __always_inline void find_go_stacks(GoStacks *stacks, __u64 own_storage, __u64 sp,
                                           [[maybe_unused]] const __u64 *saved) {
    __u64 current;
    if (read_go_record(&current, sizeof current, own_storage + GO_STORED_G))
        follow_goroutine(stacks, current, own_storage, sp);
#ifdef __aarch64__
    if (!stacks->saved_sp && !bpf_probe_read_kernel(&current, sizeof current, saved + GO_AARCH64_G))
        follow_goroutine(stacks, current, own_storage, sp);
#endif
}
