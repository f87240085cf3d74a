// A backtrace that is printed with no heap and no lock.
#pragma once

#include <ucontext.h>

#include "base/common.h"

// What does not fit is dropped. A zeroed line is empty.
typedef struct {
    char text[1024];
    size_t length;
} Line;

void line_add(Line *line, const char *format, ...) PRINTF_LIKE(2, 3);
// Ends the line, and writes it with all but printable ASCII replaced.
void line_write(Line *line, int fd);

// Each frame's binary and offset. Naming functions from symbol tables needs a large stack.
void heapless_trace_print(int fd, const ucontext_t *context, bool with_functions);
