// Inflated sections of installed debug files, kept on disk between runs: inflating those of libc
// would otherwise be a large part of the recorder's work. No failure here is an error, as the
// section can always be inflated again.
#pragma once

#include "object/object.h"

// Zeroed, it is the place of a section that is not to be kept.
typedef struct {
    const char *folder;
    char name[48];
    uint64_t size;
    uint32_t checksum;
} CachePlace;

// The user's folder for them, which need not exist yet, as a new string. Null if there is to be
// none.
char *section_cache_folder(void);

// Where the `size` bytes that the zlib `stream` of `object` inflates to belong. `folder` may be
// null.
CachePlace section_cache_place(const char *folder, const Object *object, Bytes stream,
                               uint64_t size);

// Maps what is kept there, if it is whole and right. The caller unmaps it.
void *section_cache_map(const CachePlace *place);

// Does nothing if there is no room.
void section_cache_store(const CachePlace *place, Bytes contents);
