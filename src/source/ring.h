// Rings that the kernel writes and we read in place, and their merging by time.
#pragma once

#include "base/buffer.h"
#include "source/order.h"
#include "source/perf/decode.h"

typedef struct {
    // How to read a perf ring's records. null for a BPF ring, whose records start with their time.
    const PerfLayout *layout;
    unsigned tag; // the owner's
    const uint8_t *data;
    size_t size; // a power of two
    const uint64_t *head;
    uint64_t *tail;
    uint64_t at, end; // of the walk under way
    size_t overhang;  // how much of a BPF ring's start is mapped again after its end
    size_t room;      // that was left when `end` was read
} Ring;

// Both map `size` bytes of records, and leave `fd` to the caller.
[[nodiscard]] Error *ring_map_perf(int fd, size_t size, const PerfLayout *layout, Ring *ring);
[[nodiscard]] Error *ring_map_bpf(int fd, size_t size, size_t largest_record, Ring *ring);
void ring_unmap(Ring *ring);

// A zeroed set is empty.
typedef struct {
    VECTOR(Ring) rings;
    OrderQueue heads; // the next record of each ring
    Buffer joined;    // a record that wraps around its ring's end
} RingSet;

// Leaves the rings mapped.
void ring_set_deinit(RingSet *set);

typedef void RecordVisitor(void *context, const Ring *ring, Bytes record);

// Notes how far each ring is written. The caller reads the clock first and walks no further than
// that, so every ring has been read after each record that it is given.
void ring_set_catch_up(RingSet *set);
// Visits the records up to `limit` in time order, and gives their room back as it goes. It stops
// early at a record that is still being written, and says whether it got to the end.
bool ring_set_consume(RingSet *set, uint64_t limit, RecordVisitor *visit, void *context);
// The same for the rings with this tag, whose records stay.
void ring_set_preview(RingSet *set, unsigned tag, uint64_t limit, RecordVisitor *visit,
                      void *context);
