// Descriptors, and reading and writing files whole.
#pragma once

#include <stdio.h>
#include <sys/stat.h>

#include "base/buffer.h"

// Closes the descriptor unless it is negative, and sets it to -1.
void fd_close(int *fd);
#define SCOPED_FD SCOPED(fd_close)

static inline int fd_take(int *fd) {
    int taken = *fd;
    *fd = -1;
    return taken;
}

void stream_close(FILE **stream);
#define SCOPED_STREAM SCOPED(stream_close)

// Both append to `contents`, and refuse more than `limit` bytes with EFBIG.
[[nodiscard]] Error *fd_read_all(int fd, size_t limit, Buffer *contents);
[[nodiscard]] Error *file_read_all(const char *path, size_t limit, Buffer *contents);

[[nodiscard]] Error *fd_write_all(int fd, Bytes bytes);

// The number that a file such as a sysctl starts with, or `fallback`.
int64_t file_read_number(const char *path, int64_t fallback);
// The last number on the line "LABEL:\tNUMBER..." of a file in /proc, other than its first line, or
// -1. One that starts with 0 is octal.
int64_t file_read_field(const char *path, const char *label);

// Tells a file from all others, and from itself before a change.
uint64_t file_stamp(const struct stat *status);

// The part after the last slash.
const char *path_base_name(const char *path);
