// The one error convention: a function that can fail returns an Error, null for success, and
// hands results back through its last parameters. The receiver returns the error or frees it.
//
// A message is one line that names the cause and, where there is one, the cure:
// "cannot write out/a.spoor: Permission denied; choose another file with -o".
#pragma once

#include "base/common.h"

typedef struct Error Error;

[[nodiscard]] Error *error_new(const char *format, ...) PRINTF_LIKE(1, 2);
// "MESSAGE: strerror(code)".
[[nodiscard]] Error *error_system(int code, const char *format, ...) PRINTF_LIKE(2, 3);
[[nodiscard]] Error *error_out_of_memory(void);
void error_free(Error *error);
DEFINE_SCOPED(Error, error_free)

// "CONTEXT: MESSAGE" and "MESSAGE; CURE". Both consume `error`, and pass null through.
[[nodiscard]] Error *error_context(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);
[[nodiscard]] Error *error_cure(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);
// The earlier of two outcomes that is a failure. Consumes both.
[[nodiscard]] Error *error_first(Error *earlier, Error *later);

const char *error_message(const Error *error);
// The errno value behind the error, or 0.
int error_code(const Error *error);

#define TRY(call)                                                                                  \
    do {                                                                                           \
        Error *tried_ = (call);                                                                    \
        if (UNLIKELY(tried_ != nullptr))                                                           \
            return tried_;                                                                         \
    } while (0)
