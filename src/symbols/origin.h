// The line that tells people where a source's names came from.
#pragma once

#include "base/buffer.h"

// Appends a clause, after "; " unless it is the first.
void origin_add(Buffer *origin, const char *format, ...) PRINTF_LIKE(2, 3);
