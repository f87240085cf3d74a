#include "base/memory.h"

#include <malloc.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

constexpr size_t WORTH_A_CALL = 64 * KIB;

// The top of this thread's chain of guards: control flow, like the call stack that it mirrors.
static thread_local jmp_buf *innermost_guard;

Error *memory_guard(Error *(*function)(void *context), void *context) {
    jmp_buf *const outer = innermost_guard;
    jmp_buf guard;
    if (_setjmp(guard)) {
        innermost_guard = outer;
        return error_out_of_memory();
    }
    innermost_guard = &guard;
    Error *error = function(context);
    innermost_guard = outer;
    return error;
}

void memory_exhausted(void) {
    if (!innermost_guard)
        __builtin_trap();
    _longjmp(*innermost_guard, 1);
}

// A huge page spares 511 faults and many TLB misses. `least` is the size from which to ask.
static void prefer_huge_pages(void *block, size_t size, size_t least) {
    // All of the block, since a mapping that was split could no longer grow by mremap.
    uintptr_t page = (uintptr_t)getpagesize();
    uintptr_t start = (uintptr_t)block & -page;
    if (size >= least)
        madvise((void *)start, (uintptr_t)block + malloc_usable_size(block) - start, MADV_HUGEPAGE);
}

void *memory_allocate(size_t count, size_t size) {
    void *block = memory_checked(calloc(MAX(count, 1), MAX(size, 1)));
    prefer_huge_pages(block, count * size, WORTH_HUGE_PAGES);
    return block;
}

void memory_will_fill(void *start, size_t size) {
    uintptr_t skew = (uintptr_t)start % (uintptr_t)getpagesize();
    if (size >= WORTH_A_CALL)
        madvise((char *)start - skew, size + skew, MADV_POPULATE_WRITE);
}

void *memory_allocate_table(size_t size) {
    void *table = memory_checked(size >= HUGE_PAGE ? aligned_alloc(HUGE_PAGE, size) : malloc(size));
    prefer_huge_pages(table, size, HUGE_PAGE);
    memory_will_fill(table, size);
    // Not calloc: a probe reads a page before it writes there, which would fault twice.
    explicit_bzero(table, size);
    return table;
}

void *memory_resize(void *block, size_t count, size_t size) {
    block = memory_checked(reallocarray(block, MAX(count, 1), MAX(size, 1)));
    prefer_huge_pages(block, count * size, WORTH_HUGE_PAGES);
    return block;
}

char *memory_copy_string(const char *text) {
    return memory_checked(strdup(text));
}

char *memory_printf(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = nullptr;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return memory_checked(length < 0 ? nullptr : text);
}
