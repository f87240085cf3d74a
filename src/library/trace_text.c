#include "library/trace_text.h"

#include <errno.h>
#include <stdarg.h>

#include "base/text.h"
#include "library/public_error.h"

PRINTF_LIKE(2, 3) static void append(Buffer *text, const char *format, ...) {
    char part[80];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(part, sizeof part, format, arguments);
    va_end(arguments);
    buffer_text(text, part);
}

static void format_frame(const spoor_frame *frame, size_t number, Buffer *text) {
    append(text, FRAME_HEAD, number, frame->address);
    text_append_clean(text, frame->function ? frame->function : "??", "");
    if (frame->file) {
        buffer_text(text, " at ");
        text_append_clean(text, frame->file, "");
        if (frame->line)
            append(text, ":%" PRIu32, frame->line);
    }
    if (frame->inlined) {
        buffer_text(text, " (inlined)");
    } else if (frame->binary) {
        buffer_text(text, " (");
        text_append_clean(text, frame->binary, "");
        append(text, FRAME_OFFSET, frame->binary_address);
    }
    buffer_text(text, frame->guessed ? " (guessed)\n" : "\n");
}

void trace_format(const spoor_trace *trace, size_t limit, Buffer *text) {
    for (size_t number = 0; number < trace->count; number++) {
        if (trace->count > limit && number == limit / 2) {
            append(text, "[%zu frames are left out]\n", trace->count - limit);
            number += trace->count - limit;
        }
        format_frame(&trace->frames[number], number, text);
    }
    if (trace->end == SPOOR_END_TRUNCATED)
        buffer_text(text, TRUNCATED_LINE);
    else if (trace->end == SPOOR_END_BROKEN)
        buffer_text(text, "[broken: the next caller cannot be found]\n");
}

typedef struct {
    const spoor_trace *trace;
    FILE *stream;
    Buffer text;
} Printing;

static Error *print(void *context) {
    Printing *job = context;
    trace_format(job->trace, SIZE_MAX, &job->text);
    if (fputs(buffer_as_string(&job->text), job->stream) < 0 || fflush(job->stream) != 0)
        return error_system(errno, "cannot print the backtrace");
    return nullptr;
}

spoor_error *spoor_trace_print(const spoor_trace *trace, FILE *stream) {
    Printing job = {trace, stream};
    Error *error = memory_guard(print, &job);
    VECTOR_FREE(&job.text);
    return public_error(error);
}
