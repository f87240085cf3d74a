// Files from debuginfod servers, and from the cache that all their clients share.
#pragma once

#include "object/object.h"

typedef enum { DEBUGINFOD_DEBUG_FILE, DEBUGINFOD_BINARY } DebuginfodKind;

// Where the cache would hold the file, or null if there is no cache.
char *debuginfod_cache_path(const BuildId *id, DebuginfodKind kind);

// Whether downloads can work at all.
[[nodiscard]] Error *debuginfod_check(void);
// Downloads into the cache. A server that takes too long gives the code ETIME.
[[nodiscard]] Error *debuginfod_download(const BuildId *id, DebuginfodKind kind, const char *label,
                                         bool show_progress, char **path);
