// A pprof profile's fields, all but its samples. Those are many, and are unpacked one at a time.
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/map.h"
#include "base/vector.h"
#include "format/pprof.pb-c.h"

enum { PPROF_SAMPLE_FIELD = 2, PPROF_LAST_FIELD = 15 };

typedef struct {
    uint64_t number;
    bool is_bytes;
    uint64_t value; // or the size of `bytes`
    Bytes bytes;
} PprofField;

// False at the end, or if the cursor failed.
bool pprof_next_field(Cursor *cursor, PprofField *field);

// Where messages are unpacked. It refuses to grow past its limit, as a message can be a hundred
// times larger in memory than in the file.
typedef struct {
    Arena arena;
    size_t left;
} PprofStore;

// null if the message is malformed, or the store is full.
void *pprof_unpack(PprofStore *store, const ProtobufCMessageDescriptor *type, Bytes message);

typedef struct {
    PprofStore store;
    const Pprof__Profile *profile;      // without samples
    Map mappings, locations, functions; // by id
    size_t whole_size;                  // of the fields that were not cut short
} PprofTables;

[[nodiscard]] Error *pprof_tables_init(PprofTables *tables, Bytes file);
void pprof_tables_deinit(PprofTables *tables);

// "" for an index that is out of range.
static inline const char *pprof_text(const PprofTables *tables, int64_t index) {
    const Pprof__Profile *profile = tables->profile;
    return (uint64_t)index < profile->n_string_table ? profile->string_table[index] : "";
}
