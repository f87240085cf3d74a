#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/progress.h"
#include "cli/reading.h"
#include "cli/sampling.h"
#include "record/recorder.h"
#include "report/summary.h"

typedef struct {
    RecorderOptions recorder;
    bool quiet;
    SamplingSettings sampling;
} Settings;

static const Option options[] = {
    {'o', "output", "FILE",
     "where to write (default profile.spoor); an earlier one is kept as FILE.old", parse_text,
     offsetof(Settings, recorder.path)},
    {'q', "quiet", nullptr, "print nothing but errors", parse_flag, offsetof(Settings, quiet)},
    {0, "rotate", "DURATION", "begin a new file this often, in the folder that -o names",
     parse_duration, offsetof(Settings, recorder.rotate)},
    {0, "keep", "SIZE", "with --rotate, remove the oldest files beyond this much in all",
     parse_size, offsetof(Settings, recorder.keep)},
    {},
};

static void show_progress(void *line, const Profile *profile) {
    if (progress_is_due(line))
        progress_show(line, "spoor: recording, %s, %s samples",
                      text_of_duration(clock_now() - profile->recording.start_time).text,
                      text_of_count(profile->health.samples).text);
}

static Error *check(Settings *settings, char **command) {
    RecorderOptions *recorder = &settings->recorder;
    if (recorder->keep && !recorder->rotate)
        return error_new("--keep goes with --rotate");
    if (recorder->rotate && (!recorder->path || strcmp(recorder->path, "-") == 0))
        return error_new("--rotate needs a folder: give -o DIR");
    if (recorder->rotate && recorder->rotate < SHORTEST_ROTATION)
        return error_new("--rotate is at least %s", text_of_duration(SHORTEST_ROTATION).text);
    recorder->path = recorder->path ? recorder->path : DEFAULT_PROFILE;
    if (*command && strcmp(recorder->path, "-") == 0)
        return error_new("standard output belongs to the command; give -o a file or a FIFO");
    return nullptr;
}

static Error *run(void *context, char **command, int *status) {
    Settings *settings = context;
    TRY(usage_error(status, check(settings, command)));
    // In this order, as the session's workers use the recorder's files.
    SCOPED(recorder_destroy_scoped) Recorder *recorder = nullptr;
    SCOPED(session_destroy_scoped) Session *session = nullptr;
    TRY(recorder_create(&settings->recorder, &recorder));
    settings->sampling.session.pipeline.totals_only = true;
    TRY(cli_start_session(&settings->sampling, command, status, &session));

    ProgressLine line = progress_begin(!settings->quiet);
    SCOPED_PROFILE Profile *profile = nullptr;
    Error *error =
        recorder_run(recorder, session, &(RecorderProgress){show_progress, &line}, &profile);
    progress_clear(&line);
    if (profile && !settings->quiet) {
        summary_print(stderr, profile);
        cli_print_notes(profile);
        if (session_advice(session))
            cli_say("%s", session_advice(session));
    }
    // Said now, as the command may run on for long.
    if (error)
        cli_say("%s", error_message(error));
    int outcome = session_wait(session);
    *status = error                  ? STATUS_OWN_FAILURE
              : WIFSIGNALED(outcome) ? 128 + WTERMSIG(outcome)
                                     : WEXITSTATUS(outcome);
    error_free(error);
    return nullptr;
}

const Command record_command = {
    .name = "record",
    .summary = "sample a command, running processes, a cgroup or the system",
    .operands = "(-- COMMAND... | -p PID | --cgroup DIR | -a)",
    .description =
        "Samples the target's call stacks into a file, and prints a short call tree when\n"
        "it ends. A command keeps its input, output and signals, and spoor exits with its\n"
        "status. Any other target is sampled until it ends, -d is over, or Ctrl-C.",
    .examples = "spoor record -- make -j8\n"
                "spoor record -p 1234 -d 10\n"
                "spoor record --wall -o wait.spoor -- ./client\n"
                "sudo spoor record -a -F 99 --rotate 1m --keep 1G -o /var/lib/spoor\n",
    .groups = {{"Options", options, 0}, SAMPLING_GROUPS(offsetof(Settings, sampling))},
    .settings_size = sizeof(Settings),
    .run = run,
    .runs_command = true,
    .failure_status = STATUS_OWN_FAILURE,
    .usage_status = STATUS_OWN_FAILURE,
};
