// Allocation that never returns null.
//
// When memory runs out, control jumps back to the innermost `memory_guard`, which returns an
// error. Every thread and every public library call runs under a guard, so the code in between
// has no checks. The jump skips destructors: hold no lock across an allocation, and treat whatever
// the guarded call was changing as fit only to be abandoned.
#pragma once

#include <stdlib.h>

#include "base/error.h"

[[nodiscard]] Error *memory_guard(Error *(*function)(void *context), void *context);
[[noreturn]] void memory_exhausted(void);

constexpr size_t HUGE_PAGE = 2 * MIB;
// In a virtual machine a fresh huge page may cost twice what its small ones do, as the host has
// taken it back. So what is not probed at random gets them only from this size on.
constexpr size_t WORTH_HUGE_PAGES = 16 * MIB;

#define ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

// Zeroed. All of these are released with free().
ALLOCATES void *memory_allocate(size_t count, size_t size);
// Zeroed too, for a table that is probed at random and so all of which gets used.
ALLOCATES void *memory_allocate_table(size_t size);
ALLOCATES void *memory_resize(void *block, size_t count, size_t size);
// A hint that saves a third of the cost of faulting these bytes in page by page.
void memory_will_fill(void *start, size_t size);
ALLOCATES char *memory_copy_string(const char *text);
ALLOCATES char *memory_printf(const char *format, ...) PRINTF_LIKE(1, 2);

// For what a library allocated: passes `block` through unless it is null.
ALLOCATES static inline void *memory_checked(void *block) {
    if (UNLIKELY(!block))
        memory_exhausted();
    return block;
}

#define NEW(type) ((type *)memory_allocate(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)memory_allocate(count, sizeof(type)))

static inline void free_scoped(void *pointer) {
    free(*(void **)pointer);
}
#define SCOPED_FREE SCOPED(free_scoped)
