#include "library/processes.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"

// A process that is not asked about for this long is dropped, and read again if need be.
constexpr uint64_t IDLE_LIMIT = 60 * SECOND;
// Generated code has no build id to check, and its processes have long lists of mappings.
constexpr uint64_t GENERATED_CODE_TRUST = 10 * MILLISECOND;

enum { CHECKED_BINARIES = 32 };

typedef struct {
    TrackedProcess *process;
    bool is_described;
    uint64_t maps_hash;
    uint64_t read_time, use_time;
    uint64_t program_start; // of its code
    Map stamps;             // of the files with no build id, by where their code starts
} Knowledge;

static void knowledge_destroy(Knowledge *known) {
    map_deinit(&known->stamps);
    free(known);
}

void processes_init(Processes *processes, Finder *finder) {
    *processes = (Processes){};
    tracker_init(&processes->tracker, finder);
}

void processes_deinit(Processes *processes) {
    MAP_FOR_EACH(slot, &processes->knowledge)
        knowledge_destroy(map_slot_pointer(slot));
    map_deinit(&processes->knowledge);
    tracker_deinit(&processes->tracker);
    proc_maps_deinit(&processes->maps);
}

static Knowledge *knowledge_of(const Processes *processes, pid_t pid) {
    return map_get_pointer(&processes->knowledge, (uint32_t)pid);
}

void processes_forget(Processes *processes, pid_t pid) {
    Knowledge *known = knowledge_of(processes, pid);
    if (!known)
        return;
    knowledge_destroy(known);
    map_remove(&processes->knowledge, (uint32_t)pid);
    tracker_exit(&processes->tracker, pid, pid, 0);
}

static void sweep(Processes *processes, uint64_t now) {
    if (now - processes->sweep_time < SECOND)
        return;
    processes->sweep_time = now;
    SCOPED_VECTOR PidVector idle = {};
    MAP_FOR_EACH(slot, &processes->knowledge) {
        const Knowledge *known = map_slot_pointer(slot);
        if (!known->is_described && now - known->use_time > IDLE_LIMIT)
            VECTOR_PUSH(&idle, (pid_t)slot->key);
    }
    VECTOR_FOR_EACH(pid, &idle)
        processes_forget(processes, *pid);
    processes->tracker.live = true;
    tracker_sweep(&processes->tracker, now);
}

// An image with no mappings yet, in place of whatever had the pid.
static Knowledge *begin_image(Processes *processes, pid_t pid, const char *name, bool is_live) {
    processes_forget(processes, pid);
    processes->tracker.live = is_live;
    tracker_exec(&processes->tracker, pid, name, 0);
    Knowledge *known = NEW(Knowledge);
    uint64_t now = clock_now();
    *known = (Knowledge){tracker_thread(&processes->tracker, pid, pid)->process, !is_live,
                         .read_time = now, .use_time = now};
    map_put_pointer(&processes->knowledge, (uint32_t)pid, known);
    return known;
}

Error *processes_describe(Processes *processes, pid_t pid, const spoor_mapping *mappings,
                          size_t count) {
    for (const spoor_mapping *mapping = mappings; mapping < mappings + count; mapping++) {
        if (mapping->start >= mapping->end)
            return error_system(EINVAL, "the mapping at %#" PRIx64 " ends before it starts",
                                mapping->start);
        if (mapping->build_id && *mapping->build_id && !build_id_parse(mapping->build_id).size)
            return error_system(EINVAL, "the build id of the mapping at %#" PRIx64 " is not hex",
                                mapping->start);
    }
    sweep(processes, clock_now());
    begin_image(processes, pid, "", false);
    for (const spoor_mapping *mapping = mappings; mapping < mappings + count; mapping++) {
        BuildId id = build_id_parse(mapping->build_id ? mapping->build_id : "");
        MapEvent map = {mapping->start, mapping->end, mapping->offset,
                        mapping->path ? mapping->path : "", &id};
        tracker_map(&processes->tracker, pid, &map, 0);
    }
    return nullptr;
}

// Fills the scratch list, and gives a hash of its executable lines.
static Error *read_maps(Processes *processes, pid_t pid, uint64_t *hash) {
    TRY(procfs_read_maps(pid, &processes->maps));
    *hash = 0;
    VECTOR_FOR_EACH(mapping, &processes->maps.mappings) {
        uint64_t fields[] = {*hash,           mapping->start,  mapping->end,
                             mapping->offset, mapping->device, mapping->inode};
        if (mapping->executable)
            *hash = hash_bytes(fields, sizeof fields);
    }
    return *hash ? nullptr : error_system(ESRCH, "process %d has no code mapped", pid);
}

static bool stat_program(pid_t pid, struct stat *status) {
    char link[32];
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    return stat(link, status) == 0;
}

static bool stat_mapped_file(pid_t pid, const CodeRegion *code, struct stat *status) {
    MappedPath mapped = procfs_mapped_path(pid, code->start, code->end);
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "/proc/%d/root%s", pid, mapped.text);
    return *mapped.text && stat(path, status) == 0;
}

// Tells apart the files that a process may have there. 0 if that cannot be told.
static uint64_t stamp_of(const Knowledge *known, const CodeRegion *code, struct stat *status) {
    pid_t pid = known->process->pid;
    if (code->start == known->program_start ? !stat_program(pid, status)
                                            : !stat_mapped_file(pid, code, status))
        return 0;
    return file_stamp(status);
}

static void note_stamp(Knowledge *known, const MapEvent *map) {
    const Region *region = address_space_find(&known->process->space, map->start);
    if (!region || !region->binary || region->binary->build_id.size)
        return;
    struct stat status;
    uint64_t stamp = stamp_of(known, &region->code, &status);
    if (stamp && status.st_ino == map->inode)
        *map_at(&known->stamps, map->start) = stamp;
}

static Knowledge *adopt_maps(Processes *processes, pid_t pid, uint64_t hash) {
    ProcStat stat = {};
    error_free(procfs_read_stat(pid, 0, &stat));
    Knowledge *known = begin_image(processes, pid, stat.name, true);
    known->maps_hash = hash;
    known->process->entry_sp = stat.start_stack;
    struct stat program;
    bool has_program = stat_program(pid, &program);
    VECTOR_FOR_EACH(mapping, &processes->maps.mappings) {
        MapEvent map = map_event_of(mapping);
        if (!mapping->executable)
            continue;
        tracker_map(&processes->tracker, pid, &map, 0);
        if (has_program && map.inode == program.st_ino && map.device == program.st_dev)
            known->program_start = map.start;
        note_stamp(known, &map);
    }
    return known;
}

Error *processes_get(Processes *processes, pid_t pid, TrackedProcess **process) {
    uint64_t now = clock_now();
    Knowledge *known = knowledge_of(processes, pid);
    if (!known) {
        uint64_t hash;
        TRY(read_maps(processes, pid, &hash));
        known = adopt_maps(processes, pid, hash);
    }
    known->use_time = now;
    sweep(processes, now);
    processes->tracker.live = !known->is_described;
    *process = known->process;
    return nullptr;
}

// What the process should hold if the binaries on a stack are still the ones that it has mapped.
typedef struct {
    const Region *regions[CHECKED_BINARIES];
    struct iovec places[CHECKED_BINARIES];
    size_t count, size;
    bool lost_id;
    uint8_t expected[CHECKED_BINARIES * BUILD_ID_MAX];
} Proof;

// Where a mapping's process holds its build id, or 0.
static uint64_t build_id_address(const Region *region) {
    const Object *object = region->binary->object;
    const BuildId *id = &region->binary->build_id;
    for (size_t index = 0; object && id->size && index < object->segments.count; index++) {
        const Segment *segment = &object->segments.items[index];
        Bytes notes = bytes_slice(object->image, segment->offset, segment->file_size);
        const uint8_t *found = segment->type == PT_NOTE && notes.size
                                   ? memmem(notes.data, notes.size, id->bytes, id->size)
                                   : nullptr;
        if (found)
            return region->code.bias + segment->address + (uint64_t)(found - notes.data);
    }
    return 0;
}

static bool has_same_file(const Knowledge *known, const Region *region) {
    uint64_t stamp = map_get(&known->stamps, region->code.start);
    struct stat status;
    return stamp && stamp == stamp_of(known, &region->code, &status);
}

// False, at least the first time that it is asked, if the region cannot be proven unchanged.
static bool add_to_proof(Proof *proof, const Knowledge *known, const Region *region) {
    for (size_t index = 0; index < proof->count; index++) {
        if (proof->regions[index] == region)
            return true;
    }
    const BuildId *id = &region->binary->build_id;
    uint64_t address = build_id_address(region);
    // Our mapping of a file that was overwritten in place has lost its id.
    proof->lost_id |= !address && region->binary->object && id->size;
    if ((id->size && !address) || proof->count == CHECKED_BINARIES)
        return false;
    memcpy(proof->expected + proof->size, id->bytes, id->size);
    proof->size += id->size;
    proof->places[proof->count] = (struct iovec){(void *)address, id->size};
    proof->regions[proof->count++] = region;
    return id->size || has_same_file(known, region);
}

typedef enum { IS_CURRENT, IS_DOUBTFUL, IS_STALE } Verdict;

// One system call reads the build id of every binary on the stack from the process's memory.
static Verdict judge(const Knowledge *known, const UnwindResult *walk) {
    bool is_recent = known->use_time - known->read_time < GENERATED_CODE_TRUST;
    bool is_proven = walk->end != END_BROKEN && !(walk->flags & FRAME_GUESSED);
    Proof proof;
    proof.count = proof.size = 0;
    proof.lost_id = false;
    const Region *region = nullptr;
    for (const UnwindFrame *frame = walk->frames; frame < walk->frames + walk->count; frame++) {
        if (region && frame->address - region->code.start < region->code.end - region->code.start)
            continue;
        region = address_space_find(&known->process->space, frame->address);
        is_proven &= region && (region->binary ? add_to_proof(&proof, known, region) : is_recent);
    }
    if (proof.lost_id)
        return IS_STALE;
    uint8_t found[sizeof proof.expected];
    ssize_t size = process_vm_readv(known->process->pid, &(struct iovec){found, proof.size}, 1,
                                    proof.places, proof.count, 0);
    if (size != (ssize_t)proof.size)
        return IS_DOUBTFUL;
    if (memcmp(found, proof.expected, proof.size) != 0)
        return IS_STALE;
    return is_proven ? IS_CURRENT : IS_DOUBTFUL;
}

bool processes_update(Processes *processes, const UnwindResult *walk, TrackedProcess **process) {
    pid_t pid = (*process)->pid;
    Knowledge *known = knowledge_of(processes, pid);
    Verdict verdict = known->is_described ? IS_CURRENT : judge(known, walk);
    if (verdict == IS_CURRENT)
        return false;
    // A process that has ended keeps its last mappings, for the samples that are still on the way.
    uint64_t hash;
    SCOPED(error_free_scoped) Error *ended = read_maps(processes, pid, &hash);
    known->read_time = known->use_time;
    if (ended || (hash == known->maps_hash && verdict != IS_STALE))
        return false;
    *process = adopt_maps(processes, pid, hash)->process;
    return true;
}
