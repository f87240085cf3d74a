// The kernel's perf records as events, for live rings and perf.data alike. A record is given with
// its header, may lie at any alignment, and is not trusted. Nothing is copied out of it but
// registers and build ids.
#pragma once

#include <linux/perf_event.h>

#include "source/event.h"

// What decoding needs to know of an event's attributes.
typedef struct {
    Arch machine;
    uint64_t sample_type, read_format, branch_sample_type, register_mask;
    uint64_t weight; // of a sample that does not give its period
    uint16_t max_chain;
    bool has_trailer; // records other than samples end with the sample's identity
    bool has_build_ids;
    bool may_use_nmi;
} PerfLayout;

PerfLayout perf_layout(const struct perf_event_attr *attr, Arch machine);

// Both are cheap, and give 0 for a record that has none.
uint64_t perf_record_time(const PerfLayout *layout, Bytes record);
uint64_t perf_record_id(const PerfLayout *layout, Bytes record);

typedef enum {
    DECODED_NOTHING, // of no interest, as a guest's sample or a mapping of data
    DECODED_MALFORMED,
    DECODED_EVENT,
    DECODED_KERNEL_MAP, // an EVENT_MAP of the kernel's image or of a module
    // These fill in the event's pid, tid and time, and its sample's cpu and new state.
    DECODED_SWITCH,
} DecodedKind;

// The event points into this, and into the record.
typedef struct {
    Event event;
    Registers registers;
    BuildId build_id;
} DecodedRecord;

DecodedKind perf_decode(const PerfLayout *layout, Bytes record, DecodedRecord *decoded);

// A hint that this record is next. Samples are alike in size, and end with that of their stack.
static inline void perf_record_expect(const void *record, size_t likely_size) {
    prefetch_bytes(record, MIN(likely_size, KIB));
    prefetch((const char *)record + likely_size - 2 * sizeof(uint64_t));
}
