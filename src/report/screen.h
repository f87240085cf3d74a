// Where a text view goes, and what it can show there.
#pragma once

#include <stdio.h>

#include "base/text.h"
#include "profile/profile.h"

typedef enum {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_HOT,
    STYLE_WARM,
    STYLE_GOOD,
    STYLE_KERNEL
} Style;

// Those of a tree are all equally wide.
typedef struct {
    const char *branch, *last_branch, *trunk, *gap;
    const char *ellipsis, *template_arguments, *calls;
} Glyphs;

constexpr size_t UNLIMITED_WIDTH = SIZE_MAX / 2;

typedef struct {
    FILE *out;
    size_t width, height; // UNLIMITED_WIDTH and 0 where it is no terminal
    bool colour;
    const Glyphs *glyphs;
} Screen;

// Follows the terminal, the locale, NO_COLOR and CLICOLOR_FORCE.
Screen screen_of(FILE *out);
// Of valid UTF-8.
size_t screen_columns(const char *text);

// These give the columns that they took. Text that is not ours goes through the last three.
size_t screen_print(const Screen *screen, Style style, const char *format, ...) PRINTF_LIKE(3, 4);
size_t screen_print_text(const Screen *screen, Style style, const char *text, size_t room);
size_t screen_print_start(const Screen *screen, Style style, const char *text, size_t room);
size_t screen_print_name(const Screen *screen, Style style, const char *name, size_t room);

// Safe for a terminal and at most `room` columns wide. Text loses its middle. A function's name
// first loses its parameters and template arguments, then its outer namespaces.
ALLOCATES char *screen_fit_text(const Screen *screen, const char *text, size_t room);
ALLOCATES char *screen_fit_name(const Screen *screen, const char *name, size_t room);

// " 12.3%" after a space, coloured by size; a dash for nothing at all.
size_t screen_print_share(const Screen *screen, uint64_t part, uint64_t whole);

static inline double percent_of(uint64_t part, uint64_t whole) {
    return whole ? 100 * (double)part / (double)whole : 0;
}

// What is left of the line after `used` columns, but always enough for a name.
static inline size_t screen_room(const Screen *screen, size_t used) {
    enum { LEAST_ROOM = 16 };
    if (screen->width == UNLIMITED_WIDTH)
        return UNLIMITED_WIDTH;
    return screen->width > used + LEAST_ROOM ? screen->width - used : LEAST_ROOM;
}

// A duration or a count, as the profile's unit is.
ShortText text_of_weight(const Profile *profile, uint64_t weight);
