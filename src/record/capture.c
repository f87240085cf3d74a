#include "record/capture.h"

#include <errno.h>

#include "base/clock.h"
#include "source/sleeper.h"
#include "source/snapshot.h"

constexpr size_t STACK_LIMIT = 64 * MIB;

static Error *capture_thread(pid_t pid, pid_t tid, const EventSink *sink) {
    ProcStat stat;
    SCOPED(error_free_scoped) Error *gone = procfs_read_stat(pid, tid, &stat);
    if (gone || stat.state == 'Z')
        return nullptr;
    uint64_t now = clock_now();
    SCOPED(error_free_scoped) Error *error = thread_note_stack(pid, tid, now, STACK_LIMIT, sink);
    if (error)
        return error_code(error) == ESRCH ? nullptr : TAKE(error);
    SampleEvent sample = {1, stat.state == 'R' ? STATE_RUNNING : STATE_BLOCKED, (uint16_t)stat.cpu};
    sink_deliver(sink, &(Event){EVENT_REPEAT, pid, tid, now, .sample = sample});
    return nullptr;
}

Error *capture_stacks(pid_t pid, const PipelineOptions *options, Profile **profile) {
    pid_t process = (pid_t)procfs_status_number(pid, "Tgid");
    if (process <= 0)
        return error_new("there is no process %d", pid);
    Source source = {.recording = {"ptrace", "threads", .unit = UNIT_EVENTS, .interval = 1},
                     .live = true};
    SCOPED(pipeline_destroy_scoped) Pipeline *pipeline = nullptr;
    TRY(pipeline_create(options, &source, &pipeline));
    const EventSink *sink = pipeline_sink(pipeline);
    // If we may not read the maps, the failure to read a stack says best what to do about it.
    SCOPED(error_free_scoped) Error *unmapped = snapshot_process(process, clock_now(), sink);

    SCOPED_VECTOR PidVector tids = {};
    TRY(procfs_list_threads(process, &tids));
    VECTOR_FOR_EACH(tid, &tids)
        TRY(capture_thread(process, *tid, sink));
    if (unmapped)
        return TAKE(unmapped);
    if (!pipeline_profile(pipeline)->samples.count)
        return error_new("process %d has ended", pid);
    return pipeline_finish(pipeline, 0, profile);
}
