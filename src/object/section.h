// A section's contents, decompressed if they are stored so (zlib or zstd).
#pragma once

#include "object/section_cache.h"

// Zeroed, it is an empty section. The object must outlive it.
typedef struct {
    Bytes bytes;   // as much as has been loaded; they never move
    uint64_t size; // when all is loaded
    Bytes stored;  // the compressed stream, while some of it is still to load
    uint32_t method;
    void *memory;
    size_t memory_size;
    bool stored_in_file;
    CachePlace place;
} SectionData;

// Finds the section, and decompresses nothing yet. A missing section is empty, and no error.
// With a `cache` folder, which must outlive it too, it comes from there, or goes there once it is
// all loaded.
[[nodiscard]] Error *section_open(const Object *object, const char *name, const char *cache,
                                  SectionData *data);
// Loads at least the first `size` bytes, or all that there are. Damage is reported once.
[[nodiscard]] Error *section_extend(SectionData *data, uint64_t size);
// Opens it and loads all of it.
[[nodiscard]] Error *section_load(const Object *object, const char *name, SectionData *data);
void section_deinit(SectionData *data);

// Whether the file holds contents for the section, under this name or the older .zdebug one.
bool section_exists(const Object *object, const char *name);

// The path and id of the file that dwz moved the shared part of the DWARF to, or null.
// In a DWARF 5 supplement itself, the id is its own.
const char *section_supplement_link(const Object *object, BuildId *id);

// The ELF file of symbols that is kept, compressed, in .gnu_debugdata; or null.
Object *section_mini_debug_info(const Object *object);
