// One binary's unwind data, as its owner hands it to the unwinder. All addresses are link-time.
#pragma once

#include "unwind/go_table.h"
#include "unwind/unwind.h"

typedef struct {
    uint64_t start;  // of the code
    uint64_t offset; // of its FDE in the section
} FdeIndexEntry;

// An .eh_frame or .debug_frame, with one of two ways to search it. A zeroed one is empty.
typedef struct {
    Bytes bytes;
    uint64_t address;
    uint8_t word_size;
    bool is_debug_frame;
    Bytes header_table; // that of .eh_frame_hdr
    uint64_t header_address;
    const FdeIndexEntry *index; // sorted by start
    size_t index_count;
} FrameSection;

// Narrows the search of a large .eh_frame_hdr, which is all cache misses, to a few entries.
typedef struct {
    uint64_t base;
    unsigned shift; // bucket N is for the code from base + (N << shift) on
    size_t count;
    uint32_t *entries_before; // each bucket's start, and the last one's end
} FdeDirectory;

struct UnwindTables {
    uint32_t id; // for the rule cache
    Arch arch;
    uint64_t entry; // where a process starts if this is its program or its loader, or 0
    FrameSection eh_frame;
    const GoTable *go; // or null
    // The binary's contents from `address` to the end of that segment, or nothing.
    Bytes (*bytes_at)(void *context, uint64_t address);
    // Optional: sections to try in turn for what `eh_frame` lacks; null after the last.
    const FrameSection *(*further_section)(void *context, unsigned number);
    // Optional: that of `eh_frame`, or null.
    const FdeDirectory *(*directory)(void *context);
    void *context;
};

// Sets `eh_frame` from the address of PT_GNU_EH_FRAME. `arch` and `bytes_at` must be set.
void tables_read_header(UnwindTables *tables, uint64_t header_address);

static inline Bytes tables_bytes_at(const UnwindTables *tables, uint64_t address) {
    return tables->bytes_at(tables->context, address);
}
