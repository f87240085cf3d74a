// Watches events on their way into the pipeline, for eu-stacktrace's log and its closing table.
#pragma once

#include <stdio.h>

#include "record/session.h"

typedef enum { LOG_NOTHING, LOG_SAMPLES, LOG_FRAMES, LOG_BUILD_IDS } LogLevel;

typedef struct {
    EventSink sink;
    // The events go to this pipeline, or failing that to the session's.
    Pipeline *pipeline;
    Session *session;
    LogLevel log_level;
    bool needs_profile; // otherwise stacks are unwound, but neither kept nor named

    VECTOR(struct ProcessTally) processes;
    Map number_of_pid;
    Map name_of_pid;
    Strings names;
} SampleTally;

void tally_init(SampleTally *tally, LogLevel log_level, bool needs_profile);
// Destroys the session too.
void tally_deinit(SampleTally *tally);

void tally_print(SampleTally *tally, FILE *out);
