// One profile in the making, on its way through the pipeline's three threads.
//
// The driving thread owns the profile's stacks and samples, the namer owns its names, and the
// writer owns its file. Jobs go from each to the next, so none needs a lock.
#pragma once

#include "base/worker.h"
#include "profile/file/encode.h"
#include "record/naming.h"

// Takes over a finished profile, which is named and written, on a worker's thread.
typedef Error *ProfileConsumer(void *context, Profile *profile);

typedef struct {
    Profile *profile;
    uint32_t serial; // not 0, and different for each part of a pipeline
    Worker *namer, *writer;
    ChunkWriter file; // its `fd` is -1 where there is none

    // The driving thread's.
    StackEncoder stack_encoder;
    Map requests;      // by module, for the next flush
    Map last_requests; // by module, for the end
    U32Vector signal_frames;
    bool totals_only;
    Map totals;         // the index of a sum among the samples, plus one
    size_t total_count; // samples before this index are sums
    Map timed_threads;  // whose samples are not summed, as their times may decide their names

    NameEncoder name_encoder; // the namer's
    ProfileConsumer *consumer;
    void *context;
} Part;

Part *part_create(uint32_t serial, Worker *namer, Worker *writer, bool totals_only);
// Only for a part that is not closed and has no jobs left.
void part_destroy(Part *part);

// The open request for a module's frames. `source` may be null, with `problem` saying why.
NameRequest *part_request(Part *part, uint32_t module, NameSource *source, const char *problem);
// Hands what is new to the workers.
void part_flush(Part *part);
// The workers finish the part, give its profile to `consumer` and destroy the rest.
void part_close(Part *part, ProfileConsumer *consumer, void *context);
