// The work of `spoor eu-stacktrace`: from a Sysprof stream or live samples, through the pipeline,
// to a Sysprof stream, gmon files or nowhere.
#pragma once

#include "base/output.h"
#include "eu_stacktrace/tally.h"

typedef enum { DESTINATION_NONE, DESTINATION_SYSPROF, DESTINATION_GMON } Destination;

typedef struct {
    Destination destination;
    const char *path; // of the output
    bool keep_old;    // gmon files
    PipelineOptions pipeline;
    SampleTally tally;
    Output output;
    Profile *profile; // once it is done, for its notes
} StreamFilter;

// Fill in the fields up to `pipeline` first. It finds out early if the output cannot be written.
[[nodiscard]] Error *stream_filter_init(StreamFilter *filter, LogLevel log_level);
void stream_filter_deinit(StreamFilter *filter);

// From here on only the third Ctrl-C ends the program, with status 1.
void stream_filter_drain_on_interrupt(void);

// Each of these runs to the end of its input.
[[nodiscard]] Error *stream_filter_unwind_capture(StreamFilter *filter, Input *input);
// Copies every byte, or if `discards` only the header.
[[nodiscard]] Error *stream_filter_copy_capture(StreamFilter *filter, Input *input, bool discards);
// Of `tally.session`, whose events must go to `tally.sink`.
[[nodiscard]] Error *stream_filter_session(StreamFilter *filter);
