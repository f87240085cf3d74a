// A folder of profiles that follow each other in time, as `record --rotate` writes it.
// Its files are known by their names, spoor-YYYYMMDD-HHMMSS.UUUUUUZ.spoor: when they began, in UTC.
#pragma once

#include "base/arena.h"
#include "base/vector.h"

typedef struct {
    const char *path;
    uint64_t start_clock; // ns since 1970
    uint64_t size;
} SeriesFile;

typedef struct {
    VECTOR(SeriesFile) files; // oldest first
    Arena text;
} Series;

// Anything else in the folder is passed over.
[[nodiscard]] Error *series_list(const char *folder, Series *series);
void series_deinit(Series *series);

// For a file that begins now.
ALLOCATES char *series_new_path(const char *folder);
// Removes the oldest files until the rest fit in `budget`, but not `spared` nor any after it.
[[nodiscard]] Error *series_trim(const char *folder, uint64_t budget, const char *spared);
