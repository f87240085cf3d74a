// A mapped file with all that we derive from it, shared by every process that maps it.
// One thread uses a store and its binaries.
#pragma once

#include "base/map.h"
#include "object/unwind_data.h"
#include "process/procfs.h"
#include "symbols/name_source.h"

typedef struct {
    uint32_t references; // by regions; the store keeps a binary a while after the last has gone
    uint32_t idle_sweeps;
    char *path;
    BuildId build_id;
    // Either these three, or the reason why the file could not be read.
    Object *object;
    UnwindData *unwind;
    NameSource *names;
    char *problem;
    struct {
        uint32_t profile, module;
    } noted; // for the recorder
} Binary;

static inline void binary_retain(Binary *binary) {
    if (binary)
        binary->references++;
}

static inline void binary_release(Binary *binary) {
    if (binary) {
        binary->references--;
        binary->idle_sweeps = 0;
    }
}

typedef struct {
    Finder *finder;
    Map binaries; // by a hash of what identifies the file
    uint32_t last_id;
    // If not 0: a file that is newer than this, in ns since 1970, is not one that was recorded.
    uint64_t recorded_clock;
} BinaryStore;

void binary_store_init(BinaryStore *store, Finder *finder);
void binary_store_deinit(BinaryStore *store);

// The binary behind a mapping of a recording, found by its path and build id.
Binary *binary_store_find(BinaryStore *store, const MapEvent *map);
// The binary behind a mapping of a live process, which may be in a container, deleted or replaced.
// `*root` is the process's root as last known, and is brought up to date when it has to be.
Binary *binary_store_open(BinaryStore *store, pid_t pid, Root **root, const MapEvent *map);

// Drops the binaries that no process has mapped for some calls of this, sooner if they are many.
void binary_store_sweep(BinaryStore *store);

// The run-time address less the link-time one, for this mapping of the binary. `likely` is that of
// the process's previous mapping, and settles which segment is meant where two share a page.
uint64_t mapping_bias(const Object *object, const MapEvent *map, uint64_t likely);
