// The live view's terminal: draws a Browser with ncurses, and turns keys into its moves.
#pragma once

#include "top/browser.h"

typedef struct Console Console;

typedef struct {
    bool paused;
    bool quit;
} ConsoleState;

// Takes over the terminal of standard output.
[[nodiscard]] Error *console_open(Console **console);
// Leaves the terminal as it was.
void console_close(Console *console);

// Readable when there are keys.
int console_keys(const Console *console);
void console_read_keys(Console *console, Browser *browser, ConsoleState *state);
// Follows the terminal's size too.
void console_draw(Console *console, const Browser *browser, const ConsoleState *state);
