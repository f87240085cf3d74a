// What a perf.data says about itself: its events, machine and build ids. A file has this in its
// header, and a pipe in records.
#pragma once

#include "format/perf_data.h"
#include "source/perf/decode.h"

typedef struct {
    struct perf_event_attr attr;
    PerfLayout layout;
    const char *name;
    bool chosen;
} CatalogEvent;

typedef struct {
    VECTOR(CatalogEvent) events;
    Map event_of_id; // its index, plus one
    Map build_ids;   // by the id of the path in `text`
    Strings text;
    Recording recording; // the parts about the machine and its clock
    bool is_folder;      // more records lie in files beside this one
} Catalog;

void catalog_deinit(Catalog *catalog);

// Reads all that a whole file has outside its records, and says where those are.
[[nodiscard]] Error *catalog_read_file(Catalog *catalog, Bytes file, PerfSection *data,
                                       bool *is_whole);
// Learns from one of the records that perf adds.
[[nodiscard]] Error *catalog_read_record(Catalog *catalog, Bytes record);

// Picks the events that `name` means, or the first that samples, and describes them.
[[nodiscard]] Error *catalog_choose(Catalog *catalog, const char *name);
const BuildId *catalog_build_id(Catalog *catalog, const char *path);
void catalog_add_build_id(Catalog *catalog, const char *path, BuildId id);

// The event that a kernel record belongs to. There must be one.
static inline const CatalogEvent *catalog_event_of(const Catalog *catalog, Bytes record) {
    const CatalogEvent *first = catalog->events.items;
    if (catalog->events.count == 1)
        return first;
    uint64_t number = map_get(&catalog->event_of_id, perf_record_id(&first->layout, record));
    return number ? first + number - 1 : first;
}
