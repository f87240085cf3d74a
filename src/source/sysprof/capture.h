// A Sysprof capture as a source.
#pragma once

#include "source/source.h"
#include "source/sysprof/reader.h"

// Sorts the frames by time, as far as memory allows.
FileSourceOpen sysprof_capture_open;

// Told of every frame once its events are delivered. `walk` is null unless it held a raw stack.
typedef void SysprofObserver(void *context, const SysprofReader *reader, Bytes frame, pid_t tid,
                             const UnwindResult *walk);

// For a capture that may be in the making on this machine. Frames are handled as they arrive, and
// a poll returns rather than wait for a second one. `observer` is optional.
[[nodiscard]] Error *sysprof_capture_follow(Input *input, SysprofObserver *observer, void *context,
                                            Source **source);
const SysprofReader *sysprof_capture_reader(const Source *source);
