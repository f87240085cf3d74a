#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Error {
    int code;
    char *message;
};

static const Error out_of_memory = {ENOMEM, "out of memory"};

Error *error_out_of_memory(void) {
    return (Error *)&out_of_memory;
}

// Joins `before`, the formatted text and `after`; the separator stands beside a non-empty one.
static Error *compose(int code, const char *before, const char *separator, const char *after,
                      const char *format, va_list arguments) {
    char *text = nullptr;
    if (vasprintf(&text, format, arguments) < 0)
        return error_out_of_memory();
    Error *error = malloc(sizeof *error);
    if (error && asprintf(&error->message, "%s%s%s%s%s", before, *before ? separator : "", text,
                          *after ? separator : "", after) >= 0) {
        error->code = code;
    } else {
        free(error);
        error = error_out_of_memory();
    }
    free(text);
    return error;
}

#define COMPOSE(code, before, separator, after)                                                    \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        Error *composed = compose(code, before, separator, after, format, arguments);              \
        va_end(arguments);                                                                         \
        composed;                                                                                  \
    })

Error *error_new(const char *format, ...) {
    return COMPOSE(0, "", "", "");
}

Error *error_system(int code, const char *format, ...) {
    char buffer[128];
    return COMPOSE(code, "", ": ", strerror_r(code, buffer, sizeof buffer));
}

Error *error_context(Error *error, const char *format, ...) {
    if (!error)
        return nullptr;
    Error *wrapped = COMPOSE(error->code, "", ": ", error->message);
    error_free(error);
    return wrapped;
}

Error *error_cure(Error *error, const char *format, ...) {
    if (!error)
        return nullptr;
    Error *wrapped = COMPOSE(error->code, error->message, "; ", "");
    error_free(error);
    return wrapped;
}

Error *error_first(Error *earlier, Error *later) {
    if (!earlier)
        return later;
    error_free(later);
    return earlier;
}

void error_free(Error *error) {
    if (!error || error == &out_of_memory)
        return;
    free(error->message);
    free(error);
}

const char *error_message(const Error *error) {
    return error->message;
}

int error_code(const Error *error) {
    return error->code;
}
