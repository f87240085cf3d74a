// The processes whose start the side-band records did not show, described from /proc: those that
// predate the recording, their children if they ended too soon, and newcomers to a cgroup.
#pragma once

#include "base/map.h"
#include "source/source.h"

typedef struct {
    TargetKind target;
    PidVector pids;
    char *cgroup;
    Map standing; // by pid
    int exits;    // an epoll set of the targets' pidfds
    VECTOR(int) pidfds;
    size_t living;
} Census;

// Fails for a target that is not there. Call census_deinit regardless.
[[nodiscard]] Error *census_init(Census *census, const SamplingOptions *options);
void census_deinit(Census *census);

// Describes the target as it is now, leaving its processes in `pids`.
[[nodiscard]] Error *census_take(Census *census, uint64_t time, const EventSink *sink);
// Describes the event's process if it is a stranger. False if the event should be dropped.
bool census_admit(Census *census, const Event *event, const EventSink *sink);
// To be called once a fork is delivered.
void census_complete_fork(Census *census, const Event *fork, const EventSink *sink);
// Whether every target has ended. `exits` is readable when that may have changed.
bool census_all_gone(Census *census);
