#include "object/unwind_data.h"

#include <elf.h>

#include "object/go_binary.h"
#include "object/section.h"
#include "unwind/fde.h"

// The sections that need an index of ours, in the order in which they are tried.
enum { UNINDEXED_EH_FRAME, OWN_DEBUG_FRAME, SEPARATE_DEBUG_FRAME, FURTHER_SECTION_COUNT };

typedef struct {
    bool is_loaded;
    FrameSection section;
    SectionData contents;
    VECTOR(FdeIndexEntry) index;
} FurtherSection;

struct UnwindData {
    UnwindTables tables;
    GoTable go;
    Object *object, *debug_file;
    Finder *finder;
    FurtherSection further[FURTHER_SECTION_COUNT];
    size_t searches;
    FdeDirectory directory;
};

static int compare_starts(const void *a, const void *b) {
    return COMPARE(((const FdeIndexEntry *)a)->start, ((const FdeIndexEntry *)b)->start);
}

static void build_index(FurtherSection *further) {
    Fde fde;
    for (uint64_t next = 0; fde_next(&further->section, &next, &fde);)
        VECTOR_PUSH(&further->index, (FdeIndexEntry){fde.start, fde.offset});
    VECTOR_SORT(&further->index, compare_starts);
    further->section.index = further->index.items;
    further->section.index_count = further->index.count;
}

static void load_eh_frame(const UnwindData *data, FrameSection *section) {
    if (data->tables.eh_frame.header_table.size)
        return;
    const Section *stored = object_section(data->object, ".eh_frame");
    section->bytes = stored ? stored->bytes : data->tables.eh_frame.bytes;
    section->address = stored ? stored->address : data->tables.eh_frame.address;
}

// Damage costs only the frames that needed the section.
static void load_debug_frame(const Object *object, FurtherSection *further) {
    if (!object)
        return;
    error_free(section_load(object, ".debug_frame", &further->contents));
    further->section.bytes = further->contents.bytes;
    further->section.is_debug_frame = true;
}

static const Object *find_debug_file(UnwindData *data) {
    // A compiler puts all of its .debug_frame in one place.
    if (data->finder && !data->further[OWN_DEBUG_FRAME].index.count)
        data->debug_file = finder_find_debug_file(data->finder, data->object, false);
    return data->debug_file;
}

static const FrameSection *further_section(void *context, unsigned number) {
    UnwindData *data = context;
    if (number >= FURTHER_SECTION_COUNT)
        return nullptr;
    FurtherSection *further = &data->further[number];
    if (!further->is_loaded) {
        further->is_loaded = true;
        further->section.word_size = arch_info(data->object->arch)->word_size;
        if (number == UNINDEXED_EH_FRAME)
            load_eh_frame(data, &further->section);
        else
            load_debug_frame(number == OWN_DEBUG_FRAME ? data->object : find_debug_file(data),
                             further);
        build_index(further);
    }
    return &further->section;
}

// It is made once searching without it has cost about as much as making it does.
static const FdeDirectory *directory(void *context) {
    enum { FDES_PER_BUCKET = 8, FDES_PER_SEARCH = 256, FEW_FDES = 1024 };
    UnwindData *data = context;
    if (data->directory.count)
        return &data->directory;
    size_t count = fde_count(&data->tables.eh_frame);
    if (count < FEW_FDES || ++data->searches < count / FDES_PER_SEARCH)
        return nullptr;
    size_t buckets = count / FDES_PER_BUCKET;
    data->directory =
        (FdeDirectory){.count = buckets, .entries_before = NEW_ARRAY(uint32_t, buckets + 1)};
    fde_directory_fill(&data->directory, &data->tables.eh_frame);
    return &data->directory;
}

static Bytes bytes_at(void *context, uint64_t address) {
    return object_bytes_at(((const UnwindData *)context)->object, address);
}

UnwindData *unwind_data_create(Object *object, Finder *finder, uint32_t id) {
    UnwindData *data = NEW(UnwindData);
    data->object = object_retain(object);
    data->finder = finder ? finder_retain(finder) : nullptr;
    data->tables = (UnwindTables){.id = id,
                                  .arch = object->arch,
                                  .entry = object->entry,
                                  .bytes_at = bytes_at,
                                  .further_section = further_section,
                                  .directory = directory,
                                  .context = data};
    if (object_go_table(object, &data->go))
        data->tables.go = &data->go;
    const Segment *header = object_segment(object, PT_GNU_EH_FRAME);
    if (header && header->file_size)
        tables_read_header(&data->tables, header->address);
    return data;
}

void unwind_data_destroy(UnwindData *data) {
    if (!data)
        return;
    for (size_t number = 0; number < FURTHER_SECTION_COUNT; number++) {
        VECTOR_FREE(&data->further[number].index);
        section_deinit(&data->further[number].contents);
    }
    free(data->directory.entries_before);
    finder_release(data->finder);
    object_release(data->debug_file);
    object_release(data->object);
    free(data);
}

const UnwindTables *unwind_data_tables(const UnwindData *data) {
    return &data->tables;
}

bool unwind_data_function(UnwindData *data, uint64_t address, uint64_t *start, uint64_t *end) {
    Fde fde;
    if (!fde_find(&data->tables, address, &fde))
        return false;
    *start = fde.start;
    *end = fde.end;
    return true;
}
