// What the BPF program and its loader both know.
#pragma once

#include <linux/types.h>

// Words of the kernel's struct pt_regs.
#ifdef __x86_64__
enum { SAVED_PC = 16, SAVED_MODE = 17, SAVED_SP = 19, SAVED_COUNT = 21 };
#define MODE_IS_32_BIT(cs) (((cs) & 0xffff) == 0x23)
#else
enum { SAVED_SP = 31, SAVED_PC = 32, SAVED_MODE = 33, SAVED_COUNT = 34 };
#define MODE_IS_32_BIT(pstate) (((pstate) & 0x10) != 0)
#endif

// Offsets of fields in the kernel's own types.
typedef struct {
    __u32 task_flags, task_mm, task_tgid, task_leader, task_pid;
    __u32 task_signal_stack, task_signal_stack_size, task_thread_pointer, task_segments;
    __u32 mm_end_code, mm_start_stack;
    __u32 pid_level, pid_numbers, namespace_inode;
} KernelLayout;

enum {
    COPY_PAGE = 4096,
    COPY_LIMIT = 8 << 20,
    KERNEL_FRAME_LIMIT = 127,
    RING_LIMIT = 16,
    PID_LIMIT = 1 << 22,
    HINT_SLOTS = 4096,
    // What to copy of a stack whose top is unknown, until the hint says better.
    FIRST_WINDOW = 256 << 10,
};

typedef struct {
    __u64 time;
    __u64 weight; // 0 for a thread that is leaving the CPU
    __u64 cgroup;
    __u64 stack_start;
    __u32 stack_size;
    __u32 pid, tid;
    __u16 cpu;
    __u8 kernel_count;
    __u8 has_user : 1;
    __u8 reaches_top : 1; // for certain
    // A goroutine's stack that the thread has left, in whole pages at `stack + other_offset`.
    __u64 other_start;
    __u32 other_offset, other_size;
    __u64 goroutine_sp, goroutine_pc, goroutine_link;
    __u64 saved[SAVED_COUNT];
    __u8 holes[COPY_LIMIT / COPY_PAGE / 8]; // a bit for each page of `stack`
    __u64 kernel[KERNEL_FRAME_LIMIT];
    __u8 stack[]; // from the start of the page that holds stack_start
} StackRecord;

// What unwinding has shown of a thread whose stack does not end where the kernel's data suggests.
typedef struct {
    __u32 tid;
    __u32 window; // what to copy below `top`, if the thread has several stacks there; else 0
    __u64 top;    // of the highest such stack
} StackHint;
