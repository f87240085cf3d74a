// Registers and stack bytes in, a call stack out. Nothing in this folder does I/O, locks or
// allocates, as it also runs in signal handlers: the caller provides the data and the memory.
#pragma once

#include "unwind/arch.h"

// One binary's unwind data (unwind/tables.h).
typedef struct UnwindTables UnwindTables;

// A run of executable addresses in the target.
typedef struct {
    uint64_t start, end;
    uint64_t bias;              // run-time address minus link-time address
    const UnwindTables *tables; // null for JIT code and for files that could not be read
    bool is_detour;             // the kernel runs a uprobe's work here, so the code tells nothing
    bool is_loader;             // for certain, and so its entry point is the process's
} CodeRegion;

// The process that a stack belongs to.
typedef struct {
    // The region that holds `address`, or null. It stays valid until the walk ends.
    const CodeRegion *(*find)(void *context, uint64_t address);
    // Optional: reads code that `tables` does not hold, such as a JIT's.
    bool (*read_code)(void *context, uint64_t address, void *out, size_t size);
    void *context;
    // Optional: the stack pointer that the process started with, or 0.
    uint64_t (*entry_sp)(void *context);
    uint64_t layout; // 0, or a number that no target with other regions has for this cache
} UnwindTarget;

enum { STACK_PAGE_SIZE = 4096 };

// Where a Go thread left its goroutine. `sp` is 0 if that is not known, or GO_NO_GOROUTINE.
typedef struct {
    uint64_t sp, pc, link;
} GoroutinePlace;

// A thread's stack as it was sampled, read where it lies.
typedef struct {
    uint64_t start; // the address of bytes.data[0], at or below the stack pointer
    Bytes bytes;
    // Optional: bit N says that the Nth STACK_PAGE_SIZE page, counted from the one that holds
    // `start`, could not be read.
    const uint64_t *holes;
    // The copy runs to the top of the stack, so needing more is not a matter of its size.
    bool reaches_top;
    // Optional: reads the target's memory outside the copy, as it was at the sample.
    bool (*read_beyond)(void *context, uint64_t address, void *out, size_t size);
    void *context;
    GoroutinePlace goroutine; // optional
} StackCopy;

// Stored in .spoor files.
typedef enum : uint8_t {
    END_COMPLETE,    // reached a real root
    END_TRUNCATED,   // ran out of copied stack, or of room for frames
    END_BROKEN,      // no unwind data, or bad data
    END_KERNEL_ONLY, // no user stack
    END_COUNT
} StackEnd;

typedef enum {
    FRAME_GUESSED = 1,       // found by a checked guess
    FRAME_BY_POINTER = 2,    // found through the frame pointer, for lack of unwind data
    FRAME_SIGNAL_RETURN = 4, // a signal trampoline; the next frame is the interrupted one
    FRAME_IS_CALLER = 8,     // `address` is a return address less one
} FrameFlags;

typedef struct {
    uint64_t address; // inside the instruction that was executing, be that a call
    uint64_t sp;
    uint64_t fp; // 0 if it is not known
    uint8_t flags;
    // Where an ordinary step read the frame's pc and fp, from its sp; 0 for what it did not read.
    int16_t pc_offset, fp_offset;
} UnwindFrame;

static inline uint64_t frame_pc(const UnwindFrame *frame) {
    return frame->address + (frame->flags & FRAME_IS_CALLER ? 1 : 0);
}

// A real chain changes stacks a few times at most, so more is a cycle.
enum { DESCENT_LIMIT = 16 };

typedef struct {
    UnwindFrame *frames; // the caller's room, filled innermost first
    size_t capacity;
    size_t count;
    StackEnd end;
    uint8_t flags; // of all frames together
    uint64_t top;  // just past the highest stack byte that the walk needed
} UnwindResult;

// Compact rules by table and address, in unwind_cache_size() bytes that start out zeroed.
// One thread uses it at a time.
typedef struct UnwindCache UnwindCache;
size_t unwind_cache_size(void);

void unwind_stack(UnwindCache *cache, const UnwindTarget *target, const Registers *registers,
                  const StackCopy *stack, UnwindResult *result);
