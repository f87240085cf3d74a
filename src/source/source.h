// A producer of events: a live sampler, or a file of raw records. One thread drives it.
#pragma once

#include "base/input.h"
#include "process/procfs.h"
#include "source/event.h"
#include "symbols/kernel_names.h"

typedef struct Source Source;

typedef struct {
    // Delivers the events that are ready. A live source first waits, at most until `deadline` or
    // until `wake_fd` is readable; a file returns after a few thousand events.
    Error *(*poll)(Source *source, const EventSink *sink, int wake_fd, uint64_t deadline);
    // Live sources only. Processes are still followed while sampling is paused.
    Error *(*set_paused)(Source *source, const EventSink *sink, bool paused);
    // Live sources only. Ends sampling, lets go of the target and delivers all that is left.
    Error *(*stop)(Source *source, const EventSink *sink);
    void (*destroy)(Source *source);
    // Optional, for a file that carries names of its own: puts them on the finished profile.
    void (*add_names)(Source *source, Profile *profile);
    // Optional, for a live source: delivers the time that sleeping threads have gathered.
    void (*catch_up)(Source *source, const EventSink *sink);
} SourceOps;

struct Source {
    const SourceOps *ops;
    // Filled in before the first event. A live source gives `source`, `event`, `unit`, `wall` and
    // `interval`. An interval of 0 means that it varies, and the mean weight stands for it.
    Recording recording;
    KernelIdentity kernel;
    // When a file was written on this machine, in ns since 1970, or 0. See BinaryStore.
    uint64_t written_clock;
    // For a file: the time 0 of its samples' clock in ns since 1970, or earlier; 0 if unknown.
    uint64_t clock_origin;
    bool live;       // its processes can be looked up in /proc
    bool ended;      // the file is read, or every target has gone
    double progress; // through a file, from 0 to 1
};

static inline void source_destroy(Source *source) {
    if (source)
        source->ops->destroy(source);
}
DEFINE_SCOPED(Source, source_destroy)

typedef enum {
    // pids[0] is our child, held just before its exec: sample from the exec on, with descendants.
    // The source must leave its exit status for the caller to reap.
    TARGET_COMMAND,
    TARGET_PROCESSES, // with their threads, present and future, and their future children
    TARGET_CGROUP,
    TARGET_SYSTEM,
} TargetKind;

typedef struct {
    TargetKind target;
    PidVector pids;
    const char *cgroup;
    uint32_t frequency;
    const char *event;  // null for the CPU clock
    size_t stack_limit; // the most to copy per sample
    bool wall;
    bool paused;
} SamplingOptions;

// Sampling has begun when this returns. On failure the target is as it was, and the error says
// what would make this source work.
typedef Error *LiveSourceOpen(const SamplingOptions *options, Source **source);
// The source reads from `input`, which must outlive it. `event` picks one of several, or is null.
typedef Error *FileSourceOpen(Input *input, const char *event, Source **source);

// Fills an empty profile from a format that needs no unwinding, such as folded text.
typedef Error *ProfileReader(Input *input, const char *event, Profile *profile);
