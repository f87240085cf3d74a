#include "symbols/origin.h"

#include <stdarg.h>
#include <stdio.h>

void origin_add(Buffer *origin, const char *format, ...) {
    char clause[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(clause, sizeof clause, format, arguments);
    va_end(arguments);
    buffer_text(origin, origin->count ? "; " : "");
    buffer_text(origin, clause);
}
