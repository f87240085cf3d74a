#include "source/ptrace/code_maps.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "source/ptrace/stack_copier.h"
#include "source/snapshot.h"

enum { SETTLED = 8, FILES_REMEMBERED = 16 };
// Readings are this many times their own cost apart: routinely, and when a walk has lost its way.
enum { ROUTINE_SPACING = 400, SUSPECT_SPACING = 10 };
// Of a few hundred mappings.
constexpr uint64_t CHEAP_READING = 250 * MICROSECOND;

void code_maps_deinit(CodeMaps *maps) {
    proc_maps_deinit(&maps->known);
    proc_maps_deinit(&maps->fresh);
}

void code_maps_forget(CodeMaps *maps) {
    maps->known.mappings.count = 0;
    maps->unchanged = 0;
}

static void read_fresh(CodeMaps *maps) {
    uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    SCOPED(error_free_scoped) Error *error = procfs_read_maps(maps->pid, &maps->fresh);
    maps->is_secret = error && error_code(error) == EACCES;
    size_t count = 0;
    VECTOR_FOR_EACH(mapping, &maps->fresh.mappings) {
        if (mapping->executable)
            maps->fresh.mappings.items[count++] = *mapping;
    }
    maps->fresh.mappings.count = count;
    maps->has_fresh = true;
    maps->read_cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
    maps->read_time = clock_now();
}

static const ProcMapping *find(const ProcMaps *maps, uint64_t address) {
    size_t count = COUNT_AT_MOST(maps->mappings.items, maps->mappings.count, start, address);
    return count && address < maps->mappings.items[count - 1].end ? &maps->mappings.items[count - 1]
                                                                  : nullptr;
}

// Makes the fresh maps the known ones. True if they show code that the tracker did not have.
static bool adopt_fresh(CodeMaps *maps, const EventSink *sink) {
    if (maps->is_secret)
        sink_note(sink, "a process forbids reading its memory, so only root sees its stacks");
    bool changed = false;
    maps->unchanged++;
    VECTOR_FOR_EACH(mapping, &maps->fresh.mappings) {
        const ProcMapping *old = find(&maps->known, mapping->start);
        if (old && old->start == mapping->start && old->end == mapping->end &&
            old->offset == mapping->offset && old->inode == mapping->inode &&
            old->device == mapping->device)
            continue;
        snapshot_maps(maps->pid, &(ProcMaps){.mappings = {mapping, 1}}, clock_now(), sink);
        changed = true;
        if (mapping->inode)
            maps->unchanged = 0;
    }
    ProcMaps spare = maps->known;
    maps->known = maps->fresh;
    maps->fresh = spare;
    return changed;
}

void code_maps_capture(CodeMaps *maps) {
    maps->has_fresh = false;
    bool is_affordable = maps->read_cost < CHEAP_READING ||
                         clock_now() - maps->read_time >= maps->read_cost * SUSPECT_SPACING;
    if (maps->unchanged < SETTLED && is_affordable)
        read_fresh(maps);
}

void code_maps_publish(CodeMaps *maps, const EventSink *sink) {
    if (maps->has_fresh)
        adopt_fresh(maps, sink);
}

static bool is_still_mapped(pid_t tid, const ProcMapping *mapping) {
    return strcmp(procfs_mapped_path(tid, mapping->start, mapping->end).text, mapping->path) == 0;
}

static bool passes_through_known_code(const CodeMaps *maps, pid_t tid, const UnwindResult *walk) {
    const ProcMapping *checked[FILES_REMEMBERED] = {};
    size_t count = 0;
    for (size_t i = 0; i < walk->count; i++) {
        uint64_t address = walk->frames[i].address;
        bool seen = false;
        for (size_t j = 0; !seen && j < MIN(count, FILES_REMEMBERED); j++)
            seen = address >= checked[j]->start && address < checked[j]->end;
        if (seen)
            continue;
        const ProcMapping *mapping = find(&maps->known, address);
        if (!mapping || (mapping->inode && !is_still_mapped(tid, mapping)))
            return false;
        checked[count++ % FILES_REMEMBERED] = mapping;
    }
    return true;
}

bool code_maps_confirm(CodeMaps *maps, pid_t tid, const UnwindResult *walk, const EventSink *sink) {
    if (maps->has_fresh)
        return true;
    uint64_t spacing = maps->read_cost * (walk_is_sound(walk) ? ROUTINE_SPACING : SUSPECT_SPACING);
    if (clock_now() - maps->read_time < spacing && passes_through_known_code(maps, tid, walk))
        return true;
    // Delivering mappings ends the life of `walk`, and any change may have touched it.
    read_fresh(maps);
    return (maps->fresh.mappings.count || maps->is_secret) && !adopt_fresh(maps, sink);
}
