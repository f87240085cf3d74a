// The events that a process would have caused had we watched it from its start, made from /proc.
#pragma once

#include "process/procfs.h"
#include "source/event.h"

// Delivers EVENT_EXEC, an EVENT_RENAME per thread and an EVENT_MAP per executable mapping.
// It fails if the process has gone or its maps may not be read.
[[nodiscard]] Error *snapshot_process(pid_t pid, uint64_t time, const EventSink *sink);
// Delivers only the mappings. Those that the tracker already has cost little.
void snapshot_maps(pid_t pid, const ProcMaps *maps, uint64_t time, const EventSink *sink);
