// The ELF files anywhere under some folders, by build id.
#pragma once

#include "object/object.h"

typedef struct FolderIndex FolderIndex;

// Reads the start of every file. Symbolic links below the folders are not followed.
FolderIndex *folder_index_create(const StringVector *folders);
void folder_index_destroy(FolderIndex *index);

// The paths that may hold this build, one a call, then null. `*position` starts at 0.
const char *folder_index_next(const FolderIndex *index, const BuildId *id, size_t *position);
