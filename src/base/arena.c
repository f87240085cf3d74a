#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct ArenaBlock {
    struct ArenaBlock *previous;
    char data[];
};

void arena_deinit(Arena *arena) {
    while (arena->blocks) {
        struct ArenaBlock *block = arena->blocks;
        arena->blocks = block->previous;
        free(block);
    }
    *arena = (Arena){};
}

void *arena_allocate(Arena *arena, size_t size) {
    if (size > SIZE_MAX / 2)
        memory_exhausted();
    size = (MAX(size, 1) + 7) & ~(size_t)7;
    if (size > arena->left) {
        size_t block_size = MAX(size, MIN(arena->total + KIB, MIB));
        struct ArenaBlock *block = memory_allocate(1, sizeof *block + block_size);
        block->previous = arena->blocks;
        *arena = (Arena){block, block->data, block_size, arena->total + block_size};
    }
    void *result = arena->next;
    arena->next += size;
    arena->left -= size;
    return result;
}

char *arena_copy_text(Arena *arena, const char *text, size_t length) {
    char *copy = arena_allocate(arena, length + 1);
    if (length)
        memcpy(copy, text, length);
    return copy;
}

char *arena_copy_string(Arena *arena, const char *text) {
    return arena_copy_text(arena, text, strlen(text));
}

char *arena_printf(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(nullptr, 0, format, arguments);
    va_end(arguments);
    size_t size = (size_t)MAX(length, 0) + 1;
    char *text = arena_allocate(arena, size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}
