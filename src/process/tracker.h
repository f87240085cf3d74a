// Processes, threads and mappings as they change. It is told of changes in time order, and always
// holds the state of that moment.
#pragma once

#include "base/string_table.h"
#include "process/address_space.h"

typedef struct TrackedThread TrackedThread;

// One program image: a fork or an exec makes a new one.
typedef struct {
    pid_t pid, parent_pid;
    uint64_t start_time; // 0 if it predates the recording
    char *name;
    char *cgroup, *arguments; // null where unknown
    uint32_t revision;        // changes with its name, cgroup or arguments, or a thread's name
    AddressSpace space;
    uint64_t layout;       // equal only where and while addresses mean the same
    NameSource *jit_names; // once it has generated code
    uint64_t jit_time;     // if not 0, that is a forebear's code as it was then
    bool has_jitdump;
    bool has_run;      // false between an exec and the first sign of the new program
    uint64_t entry_sp; // or 0 until it is needed

    // The tracker's own.
    TrackedThread *threads;
    size_t living_threads;
    Root *root;
    const Binary *program;
    uint64_t cgroup_id;
    uint32_t cgroup_lead; // in samples, over other cgroups
    uint64_t last_bias;
    uint64_t maps_read_time;
    uint64_t losses_seen;
    bool inspected, inspected_after_exec, sought_entry_sp;
    uint64_t start_code, end_code; // of the program, once they were needed
    bool jit_is_inherited;         // from its parent, until it generates code itself
    bool awaits_loader;            // its program names one, which an exec maps next
    bool is_fork;                  // and has made no exec

    struct {
        uint32_t profile, process, jit_module;
    } noted; // for the recorder
} TrackedProcess;

struct TrackedThread {
    pid_t tid;
    char *name;
    TrackedProcess *process;
    TrackedThread *next, **link;
    bool exited;
    uint64_t exit_time;
    void *attachment; // for the recorder; released with `Tracker.release_attachment`
};

typedef struct {
    bool live; // processes can be looked up in /proc
    bool keep_arguments;
    void (*release_attachment)(void *attachment);
    uint64_t clock_origin; // as in Source
    BinaryStore binaries;
    Map processes, threads; // by pid and by tid
    Map cgroups;            // paths by id, as confirmed since the last sweep
    Strings cgroup_paths;
    uint64_t losses, losses_swept;
    uint64_t last_layout;
} Tracker;

// The first four fields are the caller's to set afterwards.
void tracker_init(Tracker *tracker, Finder *finder);
void tracker_deinit(Tracker *tracker);

// A process or thread that was not announced is made up on first use.
TrackedThread *tracker_thread(Tracker *tracker, pid_t pid, pid_t tid);

void tracker_fork(Tracker *tracker, pid_t pid, pid_t tid, pid_t parent_pid, pid_t parent_tid,
                  uint64_t time);
// A `time` of 0 announces a process that was running already.
void tracker_exec(Tracker *tracker, pid_t pid, const char *name, uint64_t time);
void tracker_rename(Tracker *tracker, pid_t pid, pid_t tid, const char *name);
void tracker_exit(Tracker *tracker, pid_t pid, pid_t tid, uint64_t time);
void tracker_map(Tracker *tracker, pid_t pid, const MapEvent *map, uint64_t time);
// Some changes went unreported.
void tracker_lost(Tracker *tracker);

// Before a sample at `pc` in the cgroup of that id, each 0 if unknown: fills in what only /proc
// knows, and reads the mappings again if some may be missing.
void tracker_prepare(Tracker *tracker, TrackedProcess *process, uint64_t pc, uint64_t cgroup_id,
                     uint64_t time);
// Lets go of what ended a while before `time`. Call it about once a second.
void tracker_sweep(Tracker *tracker, uint64_t time);

// How the unwinder sees the process, until the tracker is next told of a change.
UnwindTarget tracker_unwind_target(const Tracker *tracker, TrackedProcess *process);
