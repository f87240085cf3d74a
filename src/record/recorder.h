// Runs a session into a file, or into a folder of them.
#pragma once

#include "base/clock.h"
#include "record/session.h"

constexpr uint64_t SHORTEST_ROTATION = 100 * MILLISECOND;

typedef struct {
    const char *path;
    uint64_t rotate; // 0, or how often a new file begins in the folder `path`
    size_t keep;     // 0, or the most that the folder's files may take
} RecorderOptions;

typedef struct Recorder Recorder;

// Makes sure that the output can be written, but leaves any earlier one alone.
[[nodiscard]] Error *recorder_create(const RecorderOptions *options, Recorder **recorder);
void recorder_destroy(Recorder *recorder);
DEFINE_SCOPED(Recorder, recorder_destroy)

typedef struct {
    void (*show)(void *context, const Profile *so_far);
    void *context;
} RecorderProgress;

// Records until the session ends, or is interrupted if it has no command, and finishes it.
// `*profile` is that of the last file, and holds what was gathered even after a failure.
[[nodiscard]] Error *recorder_run(Recorder *recorder, Session *session,
                                  const RecorderProgress *progress, Profile **profile);
