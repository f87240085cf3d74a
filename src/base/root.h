// A file system as some process sees it, and the only way to open a path that a profiled program
// or a profile named. Such a path cannot lead out of the root, to a FIFO or a device, or to a file
// that the root's user could not read.
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "base/error.h"

// Immutable and counted, so threads may share it. null stands for our own root and rights.
typedef struct Root Root;

[[nodiscard]] Error *root_of_process(pid_t pid, Root **root);
// A folder that holds another machine's files, read with our own rights.
[[nodiscard]] Error *root_of_folder(const char *path, Root **root);
// Our own file system, with the rights of `root`.
Root *root_with_our_files(const Root *root);
Root *root_retain(Root *root);
void root_release(Root *root);
DEFINE_SCOPED(Root, root_release)

// Whether both see the same files with the same rights.
bool root_equal(const Root *a, const Root *b);
// Whose rights apply.
uid_t root_user(const Root *root);

// Opens a regular file for reading.
[[nodiscard]] Error *root_open(const Root *root, const char *path, int *fd);
// As root_open, for one of /proc's links to an open file, such as /proc/PID/map_files/RANGE.
[[nodiscard]] Error *root_open_link(const Root *root, const char *link, int *fd);
// As stat, for a path that root_open would take.
bool root_stat(const Root *root, const char *path, struct stat *status);
