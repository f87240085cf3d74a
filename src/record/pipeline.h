// From any source's events to a named profile, and to its file as it grows.
//
// The thread that drives the source also tracks processes, unwinds and builds the trie. Names and
// compression are slow, so each has a worker.
#pragma once

#include "record/part.h"
#include "source/source.h"

enum { DEFAULT_FRAME_LIMIT = 16384 };

typedef struct {
    Finder *finder;
    size_t frame_limit;  // per stack; 0 for the default
    bool keep_arguments; // of each process
    bool stitch;         // complete cut stacks from the same thread's earlier ones
    // Sum the samples by thread and stack once they are written, so that memory follows distinct
    // stacks and not time.
    bool totals_only;
} PipelineOptions;

typedef struct Pipeline Pipeline;

// `source` must outlive the pipeline.
[[nodiscard]] Error *pipeline_create(const PipelineOptions *options, const Source *source,
                                     Pipeline **pipeline);
void pipeline_destroy(Pipeline *pipeline);
DEFINE_SCOPED(Pipeline, pipeline_destroy)

const EventSink *pipeline_sink(Pipeline *pipeline);
// The profile so far. Only the driving thread may look, and not at the names.
Profile *pipeline_profile(Pipeline *pipeline);

// Also writes the current profile to `fd`, which must stay open until it is cut or finished.
void pipeline_write_to(Pipeline *pipeline, int fd);
// Hands what is new to the workers, and reports their failures. Call it about once a second.
[[nodiscard]] Error *pipeline_flush(Pipeline *pipeline);
// Whether the names that the last flush asked for are still being found.
bool pipeline_is_naming(Pipeline *pipeline);

// Ends the current profile at `time` and begins an empty one, without blocking. Each profile
// stands alone, and every sample is in exactly one.
void pipeline_cut(Pipeline *pipeline, uint64_t time, ProfileConsumer *consumer, void *context);
// As pipeline_cut, but waits for the profile. With a `time` of 0 it ends at its last sample.
// After a failure to write, the profile is still handed over.
[[nodiscard]] Error *pipeline_finish(Pipeline *pipeline, uint64_t time, Profile **profile);
