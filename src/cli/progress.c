#include "cli/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

constexpr uint64_t REFRESH = 250 * MILLISECOND;

ProgressLine progress_begin(bool wanted) {
    return (ProgressLine){wanted && isatty(STDERR_FILENO) ? clock_now() + REFRESH : UINT64_MAX,
                          false};
}

bool progress_is_due(const ProgressLine *line) {
    return clock_now() >= line->next_time && tcgetpgrp(STDERR_FILENO) == getpgrp();
}

void progress_show(ProgressLine *line, const char *format, ...) {
    *line = (ProgressLine){clock_now() + REFRESH, true};
    char text[80];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "\r%s\033[K", text);
}

void progress_clear(ProgressLine *line) {
    if (line->shown)
        fputs("\r\033[K", stderr);
    line->shown = false;
}
