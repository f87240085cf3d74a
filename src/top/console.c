#include "top/console.h"

#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <unistd.h>

#include "base/file.h"
#include "report/health.h"

enum { HEAD_LINES = 3, FOOT_LINES = 1, WIDEST_MODULE = 20, ESCAPE_DELAY_MS = 50 };
enum { KEY_CONTROL_C = 3, KEY_CONTROL_L = 12, KEY_ESCAPE = 27, KEY_DELETE = 127 };
enum { PAIR_HOT = 1, PAIR_WARM, PAIR_KERNEL };

struct Console {
    FILE *keys;
    SCREEN *terminal;
    Screen screen;
    size_t first_row;
};

Error *console_open(Console **result) {
    // Standard input may be a pipe that is meant for the command.
    SCOPED_STREAM FILE *keys = fopen("/dev/tty", "re");
    if (!keys)
        return error_system(errno, "cannot read keys from /dev/tty");
    // Containers often name a locale that they lack.
    if (!setlocale(LC_CTYPE, ""))
        setlocale(LC_CTYPE, "C.UTF-8");
    SCREEN *terminal = newterm(nullptr, stdout, keys);
    if (!terminal)
        return error_new("this terminal's type is unknown; set TERM, for example to xterm");
    Console *console = *result = NEW(Console);
    *console = (Console){TAKE(keys), terminal};
    raw();
    noecho();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    if (screen_of(stdout).colour && start_color() == OK && use_default_colors() == OK) {
        init_pair(PAIR_HOT, COLOR_RED, -1);
        init_pair(PAIR_WARM, COLOR_YELLOW, -1);
        init_pair(PAIR_KERNEL, COLOR_CYAN, -1);
    }
    return nullptr;
}

void console_close(Console *console) {
    if (!console)
        return;
    endwin();
    delscreen(console->terminal);
    fclose(console->keys);
    free(console);
}

int console_keys(const Console *console) {
    return fileno(console->keys);
}

static size_t page_rows(void) {
    return (size_t)MAX(LINES - HEAD_LINES - FOOT_LINES, 1);
}

void console_read_keys([[maybe_unused]] Console *console, Browser *browser, ConsoleState *state) {
    ptrdiff_t page = (ptrdiff_t)page_rows(), all = (ptrdiff_t)browser->rows.count;
    for (int key; (key = getch()) != ERR;) {
        if (key == 'q' || key == KEY_CONTROL_C)
            state->quit = true;
        else if (key == ' ' || key == 'p')
            state->paused = !state->paused;
        else if (key == 's')
            browser_next_order(browser);
        else if (key == KEY_UP || key == 'k' || key == KEY_DOWN || key == 'j')
            browser_move(browser, key == KEY_UP || key == 'k' ? -1 : 1);
        else if (key == KEY_PPAGE || key == KEY_NPAGE)
            browser_move(browser, key == KEY_PPAGE ? -page : page);
        else if (key == KEY_HOME || key == 'g' || key == KEY_END || key == 'G')
            browser_move(browser, key == KEY_HOME || key == 'g' ? -all : all);
        else if (key == '\n' || key == KEY_ENTER || key == KEY_RIGHT || key == 'l')
            browser_open(browser);
        else if (key == KEY_LEFT || key == 'h' || key == KEY_ESCAPE || key == KEY_BACKSPACE ||
                 key == KEY_DELETE)
            browser_back(browser);
        else if (key == KEY_CONTROL_L)
            clearok(stdscr, true);
    }
}

static size_t room_left(void) {
    return (size_t)MAX(COLS - getcurx(stdscr) - 1, 0);
}

// Exactly `width` columns, or as many as the line has left.
static void draw_text(const Console *console, int style, const char *text, size_t width) {
    width = MIN(width, room_left());
    SCOPED_FREE char *fitted = screen_fit_text(&console->screen, text, width);
    size_t columns = screen_columns(fitted);
    attrset(style);
    if (columns <= width)
        printw("%s%*s", fitted, (int)(width - columns), "");
}

static void draw_line(const Console *console, int line, int style, const char *text) {
    if (move(line, 0) == OK)
        draw_text(console, style, text, SIZE_MAX);
}

static void draw_share(const Console *console, int style, uint64_t part, uint64_t whole) {
    double percent = percent_of(part, whole);
    char text[32];
    snprintf(text, sizeof text, part ? "%6.1f%%" : "      -", percent);
    int pair = style ? 0 : percent >= 20 ? PAIR_HOT : percent >= 5 ? PAIR_WARM : 0;
    draw_text(console, style | (int)COLOR_PAIR(pair), text, strlen(text));
}

static size_t module_width(void) {
    return (size_t)MIN(WIDEST_MODULE, COLS / 5);
}

static void draw_row(const Console *console, const Browser *browser, size_t index) {
    static const char *const roles[] = {"  ", "  caller   ", "  function ", "  callee   "};
    const BrowserRow *row = &browser->rows.items[index];
    int style = (int)((index == browser->cursor ? A_REVERSE : 0) |
                      (row->section == SECTION_OPENED ? A_BOLD : 0));
    uint64_t whole = profile_total_weight(browser->profile);
    draw_share(console, style, row->total, whole);
    if (row->section == SECTION_CALLERS)
        draw_text(console, style, "", strlen("   self"));
    else
        draw_share(console, style, row->self, whole);
    draw_text(console, style, roles[row->section], strlen(roles[row->section]));
    draw_text(console, style ? style : (int)A_DIM, row->module, module_width());
    draw_text(console, style, "", 2);
    const Module *module = call_label_module(browser->profile, row->label);
    if (module && module->kind == MODULE_KERNEL && !style)
        style = (int)COLOR_PAIR(PAIR_KERNEL);
    SCOPED_FREE char *name = screen_fit_name(&console->screen, row->name, room_left());
    draw_text(console, style, name, SIZE_MAX);
}

static void draw_head(const Console *console, const Browser *browser, const ConsoleState *state) {
    static const char *const orders[] = {"self", "total", "name"};
    SCOPED_FREE char *total = health_describe_total(browser->profile);
    SCOPED_FREE char *title = memory_printf("%s%s", state->paused ? "PAUSED  " : "", total);
    draw_line(console, 0, A_BOLD, title);
    SCOPED_FREE char *health = health_describe(browser->profile);
    draw_line(console, 1, A_DIM, health);
    bool is_list = !browser->opened.count;
    SCOPED_FREE char *titles = memory_printf(
        "  total   self  %s%-*s  function%s%s", is_list ? "" : "         ", (int)module_width(),
        "module", is_list ? ", sorted by " : "", is_list ? orders[browser->order] : "");
    draw_line(console, 2, A_UNDERLINE, titles);
    if (!browser->rows.count)
        draw_line(console, HEAD_LINES, A_NORMAL,
                  is_list ? "  Nothing ran lately." : "  This function has not run lately.");
}

void console_draw(Console *console, const Browser *browser, const ConsoleState *state) {
    console->screen = screen_of(stdout);
    if (console->screen.height &&
        is_term_resized((int)console->screen.height, (int)console->screen.width))
        resizeterm((int)console->screen.height, (int)console->screen.width);
    erase();
    if (browser->profile)
        draw_head(console, browser, state);
    else
        draw_line(console, 0, A_BOLD, "Waiting for the first samples");

    size_t page = page_rows(), count = browser->rows.count;
    size_t first = MIN(console->first_row, MIN(browser->cursor, MAX(count, page) - page));
    console->first_row = first = MAX(first + page, browser->cursor + 1) - page;
    for (size_t index = first; index < MIN(count, first + page); index++) {
        if (move(HEAD_LINES + (int)(index - first), 0) == OK)
            draw_row(console, browser, index);
    }
    draw_line(console, LINES - 1, A_DIM,
              browser->opened.count ? "Enter open   Left back   Space pause   q quit"
                                    : "Enter callers and callees   s sort   Space pause   q quit");
    refresh();
}
