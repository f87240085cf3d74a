// Room for more open events than the limit on descriptors allows one table to hold.
//
// Attaching takes several descriptors per thread and CPU. Those that do not fit on the first
// shelf, which is our own table, go to threads that each have a table to themselves.
#pragma once

#include "base/vector.h"
#include "base/worker.h"

typedef struct {
    int fd;
    uint16_t cpu;
    uint8_t stream;
} ShelvedEvent;

typedef struct {
    Worker *keeper; // null for the first
    size_t room;
    VECTOR(ShelvedEvent) events;
} Shelf;

// Zeroed, it is empty.
typedef VECTOR(Shelf) Shelves;

// Runs where the shelf's descriptors are valid.
typedef Error *ShelfJob(Shelf *shelf, void *context);

// Closes all events.
void shelves_deinit(Shelves *shelves);
// Runs `job` on a shelf with room for `count` more events. Of our other descriptors, it may use
// those in `shared`, which must be the same each time.
[[nodiscard]] Error *shelves_fill(Shelves *shelves, size_t count, const U32Vector *shared,
                                  ShelfJob *job, void *context);
[[nodiscard]] Error *shelves_for_each(Shelves *shelves, ShelfJob *job, void *context);
// Runs `job` on our own table, however full that is.
[[nodiscard]] Error *shelves_use_first(Shelves *shelves, ShelfJob *job, void *context);
