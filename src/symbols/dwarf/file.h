// One file's DWARF sections, each loaded when it is first needed and only as far as needed.
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/map.h"
#include "object/finder.h"
#include "object/section.h"
#include "symbols/range_index.h"

typedef enum {
    DEBUG_INFO,
    DEBUG_ABBREV,
    DEBUG_LINE,
    DEBUG_STR,
    DEBUG_LINE_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_ADDR,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_ARANGES,
    DEBUG_CU_INDEX,
    DEBUG_SECTION_COUNT
} DebugSection;

typedef struct DwarfFile DwarfFile;
typedef struct Unit Unit;

// What all the files that describe one binary share.
typedef struct {
    const Object *binary;
    Finder *finder;
    uint64_t code_start, code_end;
    VECTOR(DwarfFile *) files;
    DwarfFile *package; // the .dwp file
    bool package_sought;
    Map functions; // descriptions, by the address of their entry
    Arena arena;
    Error *problem; // the first
    size_t missing_split_files;
    const char *first_missing_split_file;
} DwarfContext;

typedef struct {
    uint64_t offset, end;
    Unit *unit; // null if it is of no use
    bool is_read;
} UnitPlace;

struct DwarfFile {
    DwarfContext *context;
    Object *object;
    bool is_split;
    uint32_t opened; // a bit for each section
    SectionData sections[DEBUG_SECTION_COUNT];
    uint64_t budget;
    VECTOR(UnitPlace) units; // those found so far
    Map abbreviations, line_tables;
    DwarfFile *supplement;
    bool supplement_sought;
};

// Takes over `object`. The context owns the result.
DwarfFile *dwarf_file_create(DwarfContext *context, Object *object, bool is_split);
void dwarf_file_destroy(DwarfFile *file);
// The file that holds what dwz found this one to share with others, or null.
DwarfFile *dwarf_file_supplement(DwarfFile *file);

// At least the first `size` bytes of a section, unless it is shorter.
Bytes dwarf_section_start(DwarfFile *file, DebugSection section, uint64_t size);
// Loads .debug_info up to `size`. Where that takes long, another thread loads the other sections
// that look-ups will need meanwhile.
void dwarf_load_info(DwarfFile *file, uint64_t size);
// A cursor at `offset` in the whole section.
Cursor dwarf_cursor(DwarfFile *file, DebugSection section, uint64_t offset);
// A cursor in the section from just after the length field at `offset` to the end that it gives.
Cursor dwarf_contribution(DwarfFile *file, DebugSection section, uint64_t offset,
                          uint8_t *offset_size);

// Tables can be made to overlap, so that a small file would take hours. Whoever parses one pays for
// its bytes here, and stops if that fails.
bool dwarf_spend(DwarfFile *file, uint64_t bytes);
// Takes over the error, which may be null.
void dwarf_note_problem(DwarfContext *context, Error *error);
void dwarf_note_damage(DwarfFile *file);

// A linker leaves the ranges of discarded functions in place, starting at 0, 1 or -1.
static inline bool dwarf_is_live(const DwarfContext *context, uint64_t start) {
    return start >= context->code_start && start < context->code_end;
}

// The items of a finished vector, in memory that lasts as long as the arena.
#define ARENA_COPY_VECTOR(arena, vector)                                                           \
    ({                                                                                             \
        size_t size_ = (vector)->count * VECTOR_ITEM_SIZE(vector);                                 \
        size_ ? memcpy(arena_allocate(arena, size_), (vector)->items, size_) : nullptr;            \
    })

// Sorts the index, and gives a copy in the context's arena, which must not be changed or freed.
RangeIndex dwarf_keep_ranges(DwarfContext *context, RangeIndex *ranges);
