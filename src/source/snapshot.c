#include "source/snapshot.h"

void snapshot_maps(pid_t pid, const ProcMaps *maps, uint64_t time, const EventSink *sink) {
    VECTOR_FOR_EACH(mapping, &maps->mappings) {
        if (mapping->executable)
            sink_deliver(sink, &(Event){EVENT_MAP, pid, pid, time, .map = map_event_of(mapping)});
    }
}

Error *snapshot_process(pid_t pid, uint64_t time, const EventSink *sink) {
    ProcStat stat;
    TRY(procfs_read_stat(pid, 0, &stat));
    sink_deliver(sink, &(Event){EVENT_EXEC, pid, pid, time, .exec = {stat.name, true}});

    SCOPED_VECTOR PidVector tids = {};
    TRY(procfs_list_threads(pid, &tids));
    VECTOR_FOR_EACH(tid, &tids) {
        SCOPED(error_free_scoped) Error *gone = procfs_read_stat(pid, *tid, &stat);
        if (!gone)
            sink_deliver(sink, &(Event){EVENT_RENAME, pid, *tid, time, .text = stat.name});
    }

    SCOPED(proc_maps_deinit) ProcMaps maps = {};
    TRY(procfs_read_maps(pid, &maps));
    snapshot_maps(pid, &maps, time, sink);
    return nullptr;
}
