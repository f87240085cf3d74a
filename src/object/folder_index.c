#include "object/folder_index.h"

#include <fts.h>

#include "base/arena.h"
#include "base/map.h"

typedef struct {
    const char *path;
    size_t earlier; // with the same key, counted from 1
} IndexedFile;

struct FolderIndex {
    VECTOR(IndexedFile) files;
    Map latest; // by key
    Arena paths;
};

// Ids that match have the same first 20 bytes, padding included.
static uint64_t key_of(const BuildId *id) {
    return hash_bytes(id->bytes, 20);
}

static void add_file(FolderIndex *index, const char *path) {
    SCOPED(object_release_scoped) Object *object = nullptr;
    error_free(object_open(nullptr, path, &object));
    if (!object || !object->build_id.size)
        return;
    const char *kept = arena_copy_string(&index->paths, path);
    uint64_t *latest = map_at(&index->latest, key_of(&object->build_id));
    *latest = VECTOR_PUSH(&index->files, (IndexedFile){kept, *latest}) + 1;
}

static int compare_names(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

FolderIndex *folder_index_create(const StringVector *folders) {
    FolderIndex *index = NEW(FolderIndex);
    VECTOR_FOR_EACH(folder, folders) {
        FTS *walk = fts_open((char *[]){(char *)*folder, nullptr},
                             FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_XDEV, compare_names);
        if (!walk)
            continue;
        for (FTSENT *entry; (entry = fts_read(walk));) {
            if (entry->fts_info == FTS_F)
                add_file(index, entry->fts_path);
        }
        fts_close(walk);
    }
    return index;
}

void folder_index_destroy(FolderIndex *index) {
    if (!index)
        return;
    VECTOR_FREE(&index->files);
    map_deinit(&index->latest);
    arena_deinit(&index->paths);
    free(index);
}

const char *folder_index_next(const FolderIndex *index, const BuildId *id, size_t *position) {
    *position =
        *position ? index->files.items[*position - 1].earlier : map_get(&index->latest, key_of(id));
    return *position ? index->files.items[*position - 1].path : nullptr;
}
