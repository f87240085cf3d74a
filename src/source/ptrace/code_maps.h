// Keeps the tracker's view of a process's code true, although ptrace reports no mappings.
//
// While a process is loading code, its maps are read with every sample, before the thread runs on.
// Once they have settled, or grown dear to read, each walk is only checked against the files that
// it passed through.
#pragma once

#include "process/procfs.h"
#include "source/event.h"

// It starts out zeroed, but for `pid`.
typedef struct {
    pid_t pid;
    ProcMaps known; // executable mappings only
    ProcMaps fresh;
    bool has_fresh;
    bool is_secret;     // the process has made itself undumpable
    unsigned unchanged; // readings in a row that found the same files
    uint64_t read_time, read_cost;
} CodeMaps;

void code_maps_deinit(CodeMaps *maps);
// For after an exec.
void code_maps_forget(CodeMaps *maps);

// Call these in order for each sample: the first while the thread stands still, the second before
// its stack is delivered. The third says whether the walk can be believed.
void code_maps_capture(CodeMaps *maps);
void code_maps_publish(CodeMaps *maps, const EventSink *sink);
bool code_maps_confirm(CodeMaps *maps, pid_t tid, const UnwindResult *walk, const EventSink *sink);
