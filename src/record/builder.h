// Turns a thread's run-time addresses into rows of the profile.
#pragma once

#include "process/tracker.h"
#include "record/part.h"
#include "source/source.h"

typedef struct Located Located;

typedef struct {
    Part *part;
    NameSource *kernel_names;
    BuildId kernel_id;
    uint32_t kernel_module, unknown_module; // in the present part, or 0
    VECTOR(Located) located;                // room for one stack
} Builder;

// A sampled stack: the user frames, innermost first, and the kernel's that they called.
typedef struct {
    const UnwindFrame *frames;
    size_t count;
    CallChain kernel;
    StackEnd end;
    uint8_t flags; // SampleFlags
} SampledStack;

// Rows go to `part` from now on.
void builder_begin(Builder *builder, Part *part);
void builder_deinit(Builder *builder);

// Makes this the thread's present stack. That adds nothing to the profile yet.
void builder_set_stack(TrackedThread *thread, const SampledStack *stack);
// Adds a sample of the thread's present stack, if it has one.
void builder_charge(Builder *builder, TrackedThread *thread, uint64_t time,
                    const SampleEvent *event);

// For Tracker.release_attachment.
void builder_release_thread(void *attachment);
