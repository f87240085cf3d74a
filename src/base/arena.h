// Many small allocations that never move and are released together. A zeroed arena is empty.
#pragma once

#include "base/memory.h"

typedef struct {
    struct ArenaBlock *blocks;
    char *next;
    size_t left;
    size_t total;
} Arena;

void arena_deinit(Arena *arena);

// Zeroed, and aligned to 8 bytes.
ALLOCATES void *arena_allocate(Arena *arena, size_t size);
// A NUL-terminated copy.
ALLOCATES char *arena_copy_text(Arena *arena, const char *text, size_t length);
ALLOCATES char *arena_copy_string(Arena *arena, const char *text);
ALLOCATES char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
