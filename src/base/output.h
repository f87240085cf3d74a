// A file that we write for the user. It appears under its name only when published, has mode 0600,
// belongs to the invoking user under sudo, and never goes through a symlink at its name.
// "-" is standard output; a FIFO or a device such as /dev/null is written in place.
#pragma once

#include <stdio.h>

#include "base/error.h"

typedef struct {
    FILE *stream;
    char *path;
    char *temporary; // its name until it is published
} Output;

typedef enum { OUTPUT_REPLACE, OUTPUT_KEEP_OLD } OutputPolicy;

[[nodiscard]] Error *output_open(Output *output, const char *path);
// Moves the file to its name, and an earlier one to NAME.old if asked. Writing may go on.
[[nodiscard]] Error *output_publish(Output *output, OutputPolicy policy);
// Flushes, reports any write that failed, and publishes if that is still to do.
[[nodiscard]] Error *output_finish(Output *output);
// Removes the file unless it was published.
void output_deinit(Output *output);

// Creates a folder for outputs unless it is there, with the same owner as they have.
[[nodiscard]] Error *output_make_folder(const char *path);
