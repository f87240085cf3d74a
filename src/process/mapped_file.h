// Gets hold of the very file that a live process mapped, by whichever way is still open.
#pragma once

#include <sys/stat.h>

#include "process/binary.h"

// The status of the file at the mapping's path; zeros if there is none, or it is another file.
void mapped_file_stat(const Root *root, const MapEvent *map, struct stat *status);
// Updates `*root` if the process can still be asked for it.
[[nodiscard]] Error *mapped_file_open(pid_t pid, Root **root, const MapEvent *map, Object **object);
[[nodiscard]] Error *mapped_file_vdso(pid_t pid, const MapEvent *map, Object **object);

// Whether the process has these bytes at `address` now. Only the first few pages are compared.
bool mapped_file_is_in_memory(pid_t pid, uint64_t address, Bytes bytes);
// Replaces `*root` by the process's present one, if that can be had and is different.
void mapped_file_update_root(pid_t pid, Root **root);
