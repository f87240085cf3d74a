// A preloaded library under which spoor's Nth allocation fails, for N in FAIL_ALLOCATION.
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

static atomic_long left;

__attribute__((constructor)) static void begin(void) {
    const char *number = getenv("FAIL_ALLOCATION");
    left = number ? strtol(number, NULL, 10) : 0;
    unsetenv("FAIL_ALLOCATION");
}

static int fails(void) {
    if (--left)
        return 0;
    errno = ENOMEM;
    return write(STDERR_FILENO, "[failed]\n", 9) > 0;
}

void *malloc(size_t size) {
    return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    return fails() ? NULL : __libc_calloc(count, size);
}

void *realloc(void *block, size_t size) {
    return fails() ? NULL : __libc_realloc(block, size);
}
