// Reads another thread's stack, and hands it to the sink as a sample of no weight: that notes it
// as the thread's last stack, to be charged once it is known to be sound.
#pragma once

#include "base/buffer.h"
#include "source/event.h"

// Where earlier walks found a thread's stack to end. It starts out zeroed.
typedef struct {
    uint64_t lowest_sp, top;
    unsigned wary; // samples to go before a plain copy is trusted again
} StackExtent;

// Set `limit`, the most bytes to read per sample, and zero the rest.
typedef struct {
    size_t limit;
    Buffer memory;
    pid_t tid;
    const Registers *registers;
    StackCopy copy;
    size_t bytes_read;
    bool thread_is_still;
    bool missed;    // the walk wanted bytes that were not copied before the thread ran on
    bool elsewhere; // it wanted bytes that no copy from the stack pointer would hold
    uint64_t page_address;
    uint8_t page[STACK_PAGE_SIZE];
} StackCopier;

static inline bool walk_is_sound(const UnwindResult *walk) {
    return walk->end == END_COMPLETE && !(walk->flags & FRAME_GUESSED);
}

void stack_copier_deinit(StackCopier *copier);

// Copies the live stack of a thread that is standing still. True if the thread may now run on;
// otherwise the walk will fetch more, and it must stay as it is until then. `extent` may be null.
bool stack_copier_copy(StackCopier *copier, pid_t tid, const Registers *registers,
                       const StackExtent *extent);
// Gives the walk, or null if the copy proved too little and the thread has run on.
const UnwindResult *stack_copier_deliver(StackCopier *copier, pid_t pid, uint64_t time,
                                         const EventSink *sink, StackExtent *extent);
