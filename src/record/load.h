// Reads a profile of any kind that we know, told apart by content.
#pragma once

#include "record/pipeline.h"

typedef struct {
    PipelineOptions pipeline;
    const char *event; // which of a file's events to read, or null for the first
    // In ns since 1970, or 0. A folder's files that lie wholly outside may be skipped.
    uint64_t since_clock, until_clock;
    // Optional: called now and then while raw records are read.
    void (*progress)(void *context, double fraction, const Health *health);
    void *context;
} LoadOptions;

// `path` is a file, "-", a perf.data folder, or a folder of rotated profiles.
[[nodiscard]] Error *load_profile(const char *path, const LoadOptions *options, Profile **profile);
[[nodiscard]] Error *load_input(Input *input, const LoadOptions *options, Profile **profile);
