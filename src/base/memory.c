#include "base/memory.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// The top of this thread's chain of guards: control flow, like the call stack that it mirrors.
static _Thread_local jmp_buf *innermost_guard;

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

void *memory_allocate(size_t count, size_t size) {
    return memory_checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *memory_resize(void *block, size_t count, size_t size) {
    return memory_checked(reallocarray(block, MAX(count, 1), MAX(size, 1)));
}

char *memory_copy_string(const char *text) {
    return memory_checked(strdup(text));
}

char *memory_printf(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return memory_checked(length < 0 ? NULL : text);
}
