// The layout of perf.data files, beyond the kernel's own records.
#pragma once

#include <linux/perf_event.h>

#include "base/common.h"

#define PERF_DATA_MAGIC "PERFILE2"
#define PERF_DATA_SWAPPED_MAGIC "2ELIFREP"
#define PERF_DATA_KERNEL_NAME "[kernel.kallsyms]"

typedef struct {
    uint64_t offset, size;
} PerfSection;

// In pipe mode the header ends after `size`.
typedef struct {
    char magic[8];
    uint64_t size;
    uint64_t attr_size; // of an attribute with the section of its ids
    PerfSection attrs, data, event_types;
    uint64_t features[4]; // their sections follow the data, in the order of these bits
} PerfFileHeader;

enum {
    PERF_FEATURE_BUILD_ID = 2,
    PERF_FEATURE_HOSTNAME = 3,
    PERF_FEATURE_OSRELEASE = 4,
    PERF_FEATURE_ARCH = 6,
    PERF_FEATURE_CPUDESC = 8,
    PERF_FEATURE_EVENT_DESC = 12,
    PERF_FEATURE_DIR_FORMAT = 24,
    PERF_FEATURE_CLOCK_DATA = 29,
};

// Records that perf adds to the kernel's.
enum {
    PERF_TOOL_ATTR = 64,
    PERF_TOOL_TRACING_DATA = 66,
    PERF_TOOL_BUILD_ID = 67,
    PERF_TOOL_FINISHED_ROUND = 68,
    PERF_TOOL_AUXTRACE = 71,
    PERF_TOOL_EVENT_UPDATE = 78,
    PERF_TOOL_FEATURE = 80,
    PERF_TOOL_COMPRESSED = 81,
    PERF_TOOL_COMPRESSED2 = 83,
};

// The path follows, up to the header's size.
typedef struct {
    struct perf_event_header header;
    int32_t pid;
    uint8_t id[20];
    uint8_t id_size; // only with PERF_MISC_BUILD_ID_SIZE
    uint8_t unused[3];
} PerfBuildIdRecord;

enum { PERF_MISC_BUILD_ID_SIZE = 1 << 15 };
