#include "process/mappings.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "process/mapped_file.h"
#include "process/procfs.h"
#include "symbols/jit_names.h"

// The kernel's names for memory that no real file backs.
static bool is_anonymous(const char *path) {
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV"};
    for (size_t index = 0; index < COUNT_OF(prefixes); index++) {
        if (text_starts_with(path, prefixes[index]))
            return true;
    }
    return *path != '/' && strcmp(path, VDSO_PATH) != 0;
}

static bool is_jitdump(const char *path) {
    return text_starts_with(path_base_name(path), "jit-") && text_ends_with(path, ".dump");
}

// When a process started, in ns since 1970, or earlier; 0 if that is unknown.
static uint64_t start_clock_of(const Tracker *tracker, const TrackedProcess *process) {
    if (!tracker->live)
        return tracker->clock_origin ? tracker->clock_origin + process->start_time : 0;
    if (process->start_time)
        return clock_read(CLOCK_REALTIME) - clock_now() + process->start_time;
    ProcStat stat;
    SCOPED(error_free_scoped) Error *gone = procfs_read_stat(process->pid, 0, &stat);
    uint64_t boot = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME);
    return gone ? 0 : boot + stat.start_after_boot;
}

// The pid that a process knows itself by, or -1.
static int64_t own_pid_of(const Tracker *tracker, const TrackedProcess *process) {
    return tracker->live ? procfs_status_number(process->pid, "NStgid") : -1;
}

static void need_jit_names(const Tracker *tracker, TrackedProcess *process) {
    if (process->jit_names && !process->jit_is_inherited)
        return;
    name_source_release(TAKE(process->jit_names));
    process->jit_is_inherited = false;
    process->jit_time = 0;
    process->noted.jit_module = 0;
    if (tracker->live)
        mapped_file_update_root(procfs_living_thread(process->pid), &process->root);
    int64_t own_pid = own_pid_of(tracker, process);
    process->jit_names =
        jit_names_create(process->root, own_pid > 0 ? (pid_t)own_pid : process->pid,
                         start_clock_of(tracker, process),
                         process->program ? process->program->path : process->name);
}

static void place(Tracker *tracker, TrackedProcess *process, Region region) {
    const Region *known = address_space_find(&process->space, region.code.start);
    if (known && known->binary == region.binary && known->code.bias == region.code.bias &&
        known->code.end >= region.code.end)
        return;
    if (region.binary && region.binary->unwind)
        region.code.tables = unwind_data_tables(region.binary->unwind);
    address_space_map(&process->space, region);
    process->layout = ++tracker->last_layout;
}

static void add_file(Tracker *tracker, TrackedProcess *process, Binary *binary, const MapEvent *map,
                     uint64_t time) {
    process->last_bias = mapping_bias(binary->object, map, process->last_bias);
    bool is_loader = process->awaits_loader && !process->has_run && binary != process->program &&
                     strcmp(map->path, VDSO_PATH) != 0;
    CodeRegion code = {map->start, map->end, process->last_bias, .is_loader = is_loader};
    place(tracker, process, (Region){code, binary, map->offset, time});
    process->awaits_loader &= !is_loader;
    // The kernel maps the program first, and /proc lists it first.
    if (!process->program) {
        process->program = binary;
        process->awaits_loader = binary->object && object_segment(binary->object, PT_INTERP);
    }
}

// If all of the program's code moved to huge pages before we looked, no mapping names its file.
static void find_moved_text(Tracker *tracker, TrackedProcess *process, const MapEvent *anonymous,
                            uint64_t time) {
    if (!process->end_code) {
        ProcStat stat = {};
        error_free(procfs_read_stat(procfs_living_thread(process->pid), 0, &stat));
        process->start_code = stat.start_code;
        process->end_code = stat.end_code;
    }
    if (anonymous->end <= process->start_code || anonymous->start >= process->end_code)
        return;
    pid_t tid = procfs_living_thread(process->pid);
    char link[48];
    char path[PATH_MAX] = "";
    struct stat status;
    snprintf(link, sizeof link, "/proc/%d/exe", tid);
    if (readlink(link, path, sizeof path - 1) <= 0 || fstatat(AT_FDCWD, link, &status, 0) != 0)
        return;
    MapEvent map = {process->start_code, process->end_code, 0, path, nullptr,
                    status.st_dev,       status.st_ino};
    const Region *known = address_space_find(&process->space, map.start);
    Binary *binary = known && known->binary
                         ? known->binary
                         : binary_store_open(&tracker->binaries, tid, &process->root, &map);
    for (size_t index = 0; binary->object && index < binary->object->segments.count; index++) {
        const Segment *segment = &binary->object->segments.items[index];
        if (segment->type != PT_LOAD || !(segment->flags & PF_X))
            continue;
        map.offset = segment->offset;
        map.end = map.start + segment->file_size;
        process->program = binary;
        add_file(tracker, process, binary, &map, time);
        return;
    }
}

// Code that is moved to huge pages becomes anonymous memory at its old address. The program cannot
// be unloaded, so there that is the only explanation; a library could have been, so its bytes
// decide.
static bool is_moved_text(const Tracker *tracker, const TrackedProcess *process,
                          const MapEvent *map) {
    const Region *old = address_space_find(&process->space, map->start);
    if (!old || !old->binary || !old->binary->object)
        return false;
    Bytes code = object_bytes_at(old->binary->object, map->start - old->code.bias);
    code.size = MIN(code.size, map->end - map->start);
    return old->binary == process->program ||
           (tracker->live && mapped_file_is_in_memory(process->pid, map->start, code));
}

static void add_anonymous(Tracker *tracker, TrackedProcess *process, const MapEvent *map,
                          uint64_t time) {
    // The legacy system call page is in every listing, and is nobody's generated code.
    if (strcmp(map->path, "[vsyscall]") == 0)
        return;
    if (tracker->live && !address_space_find(&process->space, map->start))
        find_moved_text(tracker, process, map, time);
    if (is_moved_text(tracker, process, map))
        return;
    need_jit_names(tracker, process);
    bool is_detour = text_starts_with(map->path, "[uprobes");
    place(tracker, process, (Region){{map->start, map->end, .is_detour = is_detour}, .time = time});
}

// /proc shows a child the mappings that it was born with, too.
static bool is_forebears_dump(const Tracker *tracker, const TrackedProcess *process,
                              const char *path) {
    int64_t own_pid = process->is_fork ? own_pid_of(tracker, process) : -1;
    return own_pid > 0 && strtoll(path_base_name(path) + strlen("jit-"), nullptr, 10) != own_pid;
}

void mappings_add(Tracker *tracker, TrackedProcess *process, const MapEvent *map, uint64_t time) {
    if (is_anonymous(map->path)) {
        add_anonymous(tracker, process, map, time);
    } else if (is_jitdump(map->path)) {
        need_jit_names(tracker, process);
        const Region *known = address_space_find(&process->space, map->start);
        if (!known || known->binary || !process->has_jitdump)
            jit_names_add_dump(process->jit_names, map->path);
        process->has_jitdump = true;
        process->jit_time =
            is_forebears_dump(tracker, process, map->path) ? process->start_time : 0;
        place(tracker, process, (Region){{map->start, map->end}, .time = time});
    } else {
        Binary *binary =
            tracker->live ? binary_store_open(&tracker->binaries, process->pid, &process->root, map)
                          : binary_store_find(&tracker->binaries, map);
        if (!binary->object && !binary->build_id.size && text_starts_with(map->path, "/memfd:"))
            add_anonymous(tracker, process, map, time);
        else
            add_file(tracker, process, binary, map, time);
    }
}

void mappings_read_again(Tracker *tracker, TrackedProcess *process, uint64_t time) {
    SCOPED(proc_maps_deinit) ProcMaps maps = {};
    error_free(procfs_read_maps(process->pid, &maps));
    VECTOR_FOR_EACH(mapping, &maps.mappings) {
        MapEvent map = map_event_of(mapping);
        if (mapping->executable)
            mappings_add(tracker, process, &map, time);
    }
}
