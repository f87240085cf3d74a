// A live recording: the command, the source, the pipeline and the signals that steer them.
// `record`, `top`, `serve` and the stand-ins for other tools are loops around session_step.
#pragma once

#include "record/pipeline.h"

typedef struct {
    SamplingOptions sampling;
    const char *source; // "auto", or null for that; "bpf", "perf" or "ptrace"
    char **command;     // for TARGET_COMMAND
    const char *user;   // to run the command as, or null
    uint64_t duration;  // of the sampling; 0 for no limit
    PipelineOptions pipeline;
    // Optional: gets every event, and should pass it on to the pipeline's sink. `*session` is set
    // before the first.
    const EventSink *intercept;
} SessionOptions;

typedef struct Session Session;

// Opens the source and starts the command. If that cannot be run, `*status` becomes a shell's 126
// or 127. From here on INT, QUIT, TERM, HUP and WINCH come through session_step; USR1 pauses
// sampling and USR2 resumes it; the command has the signals as we found them.
[[nodiscard]] Error *session_start(const SessionOptions *options, Session **session, int *status);
void session_destroy(Session *session);
DEFINE_SCOPED(Session, session_destroy)

Pipeline *session_pipeline(Session *session);
bool session_has_command(const Session *session);
// What a better source than the chosen one would need, or null.
const char *session_advice(const Session *session);
// Makes session_step return when `fd` is readable.
[[nodiscard]] Error *session_watch(Session *session, int fd);

typedef struct {
    bool ended;   // the target has gone, or the duration is over
    int signal;   // one that asks for an end, or 0; a command has been given it exactly once
    bool resized; // the terminal was
} SessionStep;

// Records until `deadline` at the latest; it may return at any time before.
[[nodiscard]] Error *session_step(Session *session, uint64_t deadline, SessionStep *step);
// pipeline_cut at the present moment, with the CPU time accounted since the last cut.
void session_cut(Session *session, ProfileConsumer *consumer, void *context);
// Ends the sampling, and leaves the target running if it still is.
[[nodiscard]] Error *session_finish(Session *session, Profile **profile);
// Waits for the command while passing signals on, and gives its wait status; 0 without a command.
int session_wait(Session *session);
