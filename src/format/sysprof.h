// The layout of Sysprof's capture files: a header, then frames. We write little-endian ones.
#pragma once

#include "base/buffer.h"

#define SYSPROF_MAGIC "\x5e\x97\xca\xfd"
#define SYSPROF_SYMBOLS_PATH "__symbols__"
// An address at or above this, in a user stack, stands for a name in a JITMAP frame.
constexpr uint64_t SYSPROF_JITMAP_MARK = 0xe000000000000000;

enum {
    SYSPROF_DEPTH_LIMIT = 1024, // Sysprof 45 and later drop a sample with more entries
    SYSPROF_PATH_SIZE = 256,    // in a file chunk
    SYSPROF_INDEX_MAGIC = 0x53504958,
};

typedef struct {
    char magic[4];
    uint8_t version;
    uint8_t flags;
    uint8_t padding[2];
    char clock[64]; // the start in ISO 8601
    uint64_t start_time, end_time;
    uint64_t last_index; // the offset of an index frame, or 0
    uint8_t reserved[160];
} SysprofHeader;

enum { SYSPROF_LITTLE_ENDIAN = 1 }; // in `flags`

typedef enum {
    SYSPROF_TIMESTAMP = 1,   // or an index
    SYSPROF_SAMPLE = 2,      // u16 count, u16, i32 tid, addresses with perf's context markers
    SYSPROF_MAP = 3,         // u64 start, end, offset, inode; path; maybe "@BUILDID"
    SYSPROF_PROCESS = 4,     // command line
    SYSPROF_FORK = 5,        // i32 child
    SYSPROF_JITMAP = 7,      // u32 count; pairs of u64 address and name
    SYSPROF_FILE_CHUNK = 13, // u16 is last, u16 size, path, data
    SYSPROF_STACK_USER = 18, // u64 size, i32 tid, u32, stack, u32 count, u32 ABI, registers
} SysprofType;

// How every frame begins.
typedef struct {
    uint16_t size; // with this, and a multiple of 8
    int16_t cpu;   // or -1
    int32_t pid;
    uint64_t time;
    uint8_t type;
    uint8_t padding[3];
    uint32_t index_magic;
} SysprofFrame;

// The embedded file of names is these, sorted, then a zeroed one, then the strings.
typedef struct {
    uint64_t start, end;
    uint32_t pid;
    uint32_t name, tag; // offsets in the file
    uint32_t padding;
} SysprofSymbol;

static_assert(sizeof(SysprofHeader) == 256 && sizeof(SysprofFrame) == 24, "fixed by the format");

// `start_clock` is in ns since 1970.
SysprofHeader sysprof_header(uint64_t start_clock, uint64_t start_time, uint64_t end_time);

// Each of these appends whole frames to `out`, taking their cpu, pid and time from `frame`.
void sysprof_append_sample(Buffer *out, SysprofFrame frame, int32_t tid,
                           const U64Vector *addresses);
void sysprof_append_process(Buffer *out, SysprofFrame frame, const char *name);
void sysprof_append_jitmap(Buffer *out, SysprofFrame frame, uint64_t address, const char *name);
void sysprof_append_file(Buffer *out, SysprofFrame frame, const char *path, Bytes contents);
