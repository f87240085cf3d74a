// One line on standard error that is rewritten in place, only on a terminal that we have to
// ourselves, and only once the work has lasted long enough to wonder about.
#pragma once

#include "base/common.h"

typedef struct {
    uint64_t next_time; // UINT64_MAX where there is no terminal
    bool shown;
} ProgressLine;

ProgressLine progress_begin(bool wanted);
bool progress_is_due(const ProgressLine *line);
void progress_show(ProgressLine *line, const char *format, ...) PRINTF_LIKE(2, 3);
void progress_clear(ProgressLine *line);
