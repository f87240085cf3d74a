// What /proc says about a live process.
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/file.h"
#include "object/build_id.h"

// Appends /proc/PID/NAME to `contents`; NAME may have slashes, as "task/12/stat".
[[nodiscard]] Error *procfs_read(pid_t pid, const char *name, Buffer *contents);
// A descriptor of one of the thread's own files, or -1.
int procfs_open_of_thread(pid_t tid, const char *name);

typedef struct {
    uint64_t start, end, offset, device, inode;
    bool readable, writable, executable;
    const char *path; // "" for anonymous memory
} ProcMapping;

typedef struct {
    VECTOR(ProcMapping) mappings; // in address order
    Buffer text;                  // that the paths point into
} ProcMaps;

// A run of executable memory, as the kernel reports it.
typedef struct {
    uint64_t start, end, offset;
    const char *path;        // as the kernel gives it: "//anon", "[vdso]", "/a/b (deleted)", ...
    const BuildId *build_id; // or null
    uint64_t device, inode;  // or 0
} MapEvent;

static inline MapEvent map_event_of(const ProcMapping *mapping) {
    return (MapEvent){mapping->start, mapping->end,    mapping->offset, mapping->path,
                      nullptr,        mapping->device, mapping->inode};
}

// The path of the file that is mapped at exactly this range, or "". Unlike following its link, this
// takes no privilege. The path of a file that was replaced ends in " (deleted)".
typedef struct {
    char text[PATH_MAX];
} MappedPath;
MappedPath procfs_mapped_path(pid_t tid, uint64_t start, uint64_t end);

// Replaces the contents of `maps`, reusing its memory. It works after the main thread has ended.
[[nodiscard]] Error *procfs_read_maps(pid_t pid, ProcMaps *maps);
void proc_maps_deinit(ProcMaps *maps);

typedef struct {
    char name[64];
    char state; // R, S, D, T, t, Z, ...
    pid_t parent;
    bool is_kernel_thread;
    uint64_t cpu_time, children_cpu_time; // of the whole process; to the clock tick
    uint64_t start_after_boot;
    uint64_t start_stack;          // 0 without the right to trace it
    uint64_t start_code, end_code; // of the program itself
    int cpu;
} ProcStat;

bool procfs_parse_stat(char *text, ProcStat *stat);
// Of one thread, or of the process if `tid` is 0.
[[nodiscard]] Error *procfs_read_stat(pid_t pid, pid_t tid, ProcStat *stat);
// The last number on the line of /proc/PID/status with this label, such as "NSpid"; else -1.
int64_t procfs_status_number(pid_t pid, const char *label);

typedef VECTOR(pid_t) PidVector;

// Both replace the contents of the vector.
[[nodiscard]] Error *procfs_list_threads(pid_t pid, PidVector *tids);
[[nodiscard]] Error *procfs_list_processes(PidVector *pids);
// A thread through which the process's memory and root can be reached: the main one, while it runs.
pid_t procfs_living_thread(pid_t pid);

bool process_read_memory(pid_t tid, uint64_t address, void *out, size_t size);
