// What the BPF program and its loader both know.
#pragma once

#include <linux/types.h>

// Words of the kernel's struct pt_regs.
#ifdef __x86_64__
enum { SAVED_PC = 16, SAVED_CS = 17, SAVED_SP = 19, SAVED_COUNT = 21 };
#define SAVED_IS_32_BIT(saved) (((saved)[SAVED_CS] & 0xffff) == 0x23)
#else
enum { SAVED_SP = 31, SAVED_PC = 32, SAVED_PSTATE = 33, SAVED_COUNT = 34 };
#define SAVED_IS_32_BIT(saved) (((saved)[SAVED_PSTATE] & 0x10) != 0)
#endif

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
    __u64 stack_start;
    __u32 stack_size;
    __u32 pid, tid;
    __u16 cpu;
    __u8 kernel_count;
    __u8 has_user : 1;
    __u8 has_holes : 1;   // else `holes` is not filled in
    __u8 reaches_top : 1; // for certain
    __u64 saved[SAVED_COUNT];
    __u64 holes[COPY_LIMIT / COPY_PAGE / 64 + 1];
    __u64 kernel[KERNEL_FRAME_LIMIT];
    __u8 stack[];
} StackRecord;

// What unwinding has shown of a thread whose stack does not end where the kernel's data suggests.
typedef struct {
    __u32 tid;
    __u32 window; // what to copy below `top`, if the thread has several stacks there; else 0
    __u64 top;    // of the highest such stack
} StackHint;
