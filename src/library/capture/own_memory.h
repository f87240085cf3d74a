// Reads this process's memory at addresses that a damaged stack may have supplied, and never
// faults. Async-signal-safe.
#pragma once

#include "unwind/unwind.h"

// Addresses that are known to be readable for the length of one walk.
typedef struct {
    uint64_t low, high;
} Window;

// The part of the calling thread's own stack that is known to be readable. It includes `sp`, unless
// that is on another stack, such as a coroutine's or a signal's.
Window window_of_thread(uint64_t sp);
// For an `sp` that is in use, and so includes at least its page.
Window window_of_caller(uint64_t sp);
// Grows or moves the window so that it holds [low, high), which is at most a page long.
bool window_reach(Window *window, uint64_t low, uint64_t high);

// A "copy" that reads everything in place, through the window.
StackCopy window_as_stack(Window *window);

// From `address` to the end of its page, or nothing.
Bytes own_page_at(uint64_t address);
