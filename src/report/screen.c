#include "report/screen.h"

#include <stdarg.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <unistr.h>
#include <uniwidth.h>

#include "base/environment.h"
#include "report/function_name.h"

// A longer name is easier to read simplified, even where it would fit.
enum { COMFORTABLE_NAME = 48, USUAL_WIDTH = 80, USUAL_HEIGHT = 24 };

static const Glyphs unicode = {"├ ", "└ ", "│ ", "  ", "…", "<…>", " › "};
static const Glyphs ascii = {"+ ", "` ", "| ", "  ", "..", "<>", " > "};

static bool wants_unicode(void) {
    const char *locale = environment_value("LC_ALL") ?: environment_value("LC_CTYPE") ?: environment_value("LANG");
    return locale && (strcasestr(locale, "utf-8") || strcasestr(locale, "utf8"));
}

Screen screen_of(FILE *out) {
    Screen screen = {out, UNLIMITED_WIDTH, .glyphs = wants_unicode() ? &unicode : &ascii};
    struct winsize size;
    if (ioctl(fileno(out), TIOCGWINSZ, &size) == 0) {
        const char *terminal = getenv("TERM");
        screen.width = size.ws_col ? size.ws_col : USUAL_WIDTH;
        screen.height = size.ws_row ? size.ws_row : USUAL_HEIGHT;
        screen.colour = terminal && strcmp(terminal, "dumb") != 0;
    }
    screen.colour =
        (screen.colour || environment_value("CLICOLOR_FORCE")) && !environment_value("NO_COLOR");
    return screen;
}

size_t screen_columns(const char *text) {
    return (size_t)u8_strwidth((const uint8_t *)text, "UTF-8");
}

static size_t put(const Screen *screen, Style style, const char *text) {
    static const char *const codes[] = {[STYLE_BOLD] = "1",   [STYLE_DIM] = "2",
                                        [STYLE_HOT] = "1;31", [STYLE_WARM] = "33",
                                        [STYLE_GOOD] = "32",  [STYLE_KERNEL] = "36"};
    if (screen->colour && style != STYLE_PLAIN)
        fprintf(screen->out, "\033[%sm%s\033[m", codes[style], text);
    else
        fputs(text, screen->out);
    return screen_columns(text);
}

size_t screen_print(const Screen *screen, Style style, const char *format, ...) {
    SCOPED_FREE char *text = nullptr;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        memory_exhausted();
    return put(screen, style, text);
}

// How far from `at` toward `limit`, which may lie either way, fits in `room` columns.
static const char *advance(const char *at, const char *limit, size_t room) {
    while (at != limit) {
        ucs4_t code;
        const uint8_t *bytes = (const uint8_t *)at;
        const uint8_t *next =
            at < limit ? u8_next(&code, bytes) : u8_prev(&code, bytes, (const uint8_t *)limit);
        size_t width = (size_t)MAX(uc_width(code, "UTF-8"), 0);
        if (width > room)
            break;
        room -= width;
        at = (const char *)next;
    }
    return at;
}

static char *fit(const Screen *screen, const char *text, size_t room, bool keep_end) {
    SCOPED_FREE char *clean = text_clean(text);
    if (room == UNLIMITED_WIDTH || screen_columns(clean) <= room)
        return TAKE(clean);
    const char *ellipsis = screen->glyphs->ellipsis;
    room -= MIN(room, screen_columns(ellipsis));
    const char *end = clean + strlen(clean);
    size_t tail = keep_end ? room - room / 2 : 0;
    int head = (int)(advance(clean, end, room - tail) - clean);
    return memory_printf("%.*s%s%s", head, clean, ellipsis, advance(end, clean, tail));
}

char *screen_fit_text(const Screen *screen, const char *text, size_t room) {
    return fit(screen, text, room, true);
}

char *screen_fit_name(const Screen *screen, const char *name, size_t room) {
    if (room == UNLIMITED_WIDTH || strlen(name) <= MIN(room, COMFORTABLE_NAME))
        return screen_fit_text(screen, name, room);
    SCOPED_VECTOR Buffer simple = {};
    function_name_simplify(&simple, name, screen->glyphs->template_arguments);
    SCOPED_FREE char *clean = text_clean(buffer_as_string(&simple));
    size_t columns = screen_columns(clean);
    if (columns <= room)
        return TAKE(clean);
    const char *ellipsis = screen->glyphs->ellipsis;
    size_t left = room - MIN(room, screen_columns(ellipsis));
    const char *scope = strstr(advance(clean + strlen(clean), clean, left), "::");
    return scope ? memory_printf("%s%s", ellipsis, scope) : screen_fit_text(screen, clean, room);
}

size_t screen_print_text(const Screen *screen, Style style, const char *text, size_t room) {
    SCOPED_FREE char *fitted = screen_fit_text(screen, text, room);
    return put(screen, style, fitted);
}

size_t screen_print_start(const Screen *screen, Style style, const char *text, size_t room) {
    SCOPED_FREE char *fitted = fit(screen, text, room, false);
    return put(screen, style, fitted);
}

size_t screen_print_name(const Screen *screen, Style style, const char *name, size_t room) {
    SCOPED_FREE char *fitted = screen_fit_name(screen, name, room);
    return put(screen, style, fitted);
}

size_t screen_print_share(const Screen *screen, uint64_t part, uint64_t whole) {
    if (!part)
        return screen_print(screen, STYLE_DIM, "%7s", "-");
    double percent = percent_of(part, whole);
    Style style = percent >= 20  ? STYLE_HOT
                  : percent >= 5 ? STYLE_WARM
                  : percent >= 1 ? STYLE_PLAIN
                                 : STYLE_DIM;
    return screen_print(screen, style, "%6.1f%%", percent);
}

ShortText text_of_weight(const Profile *profile, uint64_t weight) {
    return profile->recording.unit == UNIT_NANOSECONDS ? text_of_duration(weight)
                                                       : text_of_count(weight);
}
