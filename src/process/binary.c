#include "process/binary.h"

#include <elf.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "process/mapped_file.h"
#include "symbols/elf_names.h"

#define DELETED " (deleted)"

// A build runs the same tools again and again, but what a fleet of them leaves must not pile up.
enum { IDLE_SWEEPS = 30, IDLE_BINARIES = 128 };

void binary_store_init(BinaryStore *store, Finder *finder) {
    *store = (BinaryStore){.finder = finder_retain(finder)};
}

static void binary_destroy(Binary *binary) {
    name_source_release(binary->names);
    if (binary->unwind)
        unwind_data_destroy(binary->unwind);
    object_release(binary->object);
    free(binary->path);
    free(binary->problem);
    free(binary);
}

void binary_store_deinit(BinaryStore *store) {
    MAP_FOR_EACH(slot, &store->binaries)
        binary_destroy(map_slot_pointer(slot));
    map_deinit(&store->binaries);
    finder_release(TAKE(store->finder));
}

void binary_store_sweep(BinaryStore *store) {
    size_t idle = 0;
    MAP_FOR_EACH(slot, &store->binaries)
        idle += !((Binary *)map_slot_pointer(slot))->references;
    uint32_t patience = idle > IDLE_BINARIES ? 1 : IDLE_SWEEPS;
    SCOPED_VECTOR U64Vector unwanted = {};
    MAP_FOR_EACH(slot, &store->binaries) {
        Binary *binary = map_slot_pointer(slot);
        if (!binary->references && ++binary->idle_sweeps > patience)
            VECTOR_PUSH(&unwanted, slot->key);
    }
    VECTOR_FOR_EACH(key, &unwanted) {
        binary_destroy(map_get_pointer(&store->binaries, *key));
        map_remove(&store->binaries, *key);
    }
}

static char *plain_path(const char *path) {
    size_t length = strlen(path) - (text_ends_with(path, DELETED) ? strlen(DELETED) : 0);
    return memory_checked(strndup(path, length));
}

static bool has_build_id(const MapEvent *map) {
    return map->build_id && map->build_id->size;
}

static uint64_t key_of(const MapEvent *map) {
    uint64_t file = has_build_id(map) ? hash_bytes(map->build_id->bytes, map->build_id->size)
                                      : hash_pair(map->device, map->inode);
    return hash_pair(file, hash_bytes(map->path, strlen(map->path)));
}

// Takes over `object`, or `failure` if there is none.
static Binary *add(BinaryStore *store, uint64_t key, const MapEvent *map, Object *object,
                   Error *failure) {
    Binary *binary = map_get_pointer(&store->binaries, key);
    if (binary) {
        object_release(object);
        error_free(failure);
        return binary;
    }
    binary = NEW(Binary);
    binary->path = memory_copy_string(map->path);
    binary->object = object;
    if (object) {
        binary->build_id = object->build_id;
        binary->unwind = unwind_data_create(object, store->finder, ++store->last_id);
        binary->names = elf_names_create(object, store->finder);
    } else {
        binary->build_id = map->build_id ? *map->build_id : (BuildId){};
        binary->problem = memory_printf("none; %s", error_message(failure));
        error_free(failure);
    }
    map_put_pointer(&store->binaries, key, binary);
    return binary;
}

static Error *find_object(BinaryStore *store, const MapEvent *map, Object **object) {
    const BuildId *id = map->build_id ? map->build_id : &(BuildId){};
    TRY(finder_find_binary(store->finder, map->path, id, object));
    // Sysprof 3 knows a file by its inode alone, with no device.
    struct stat status;
    if (id->size || map->device || !map->inode || (*object)->root ||
        (stat(map->path, &status) == 0 && status.st_ino == map->inode))
        return nullptr;
    object_release(TAKE(*object));
    return error_new("%s is not the file that was recorded; give --sysroot a folder that has "
                     "the right one under that path",
                     map->path);
}

// For lack of a build id.
static bool was_replaced(const BinaryStore *store, const MapEvent *map, const char *path) {
    struct stat status;
    return text_ends_with(map->path, DELETED) ||
           (store->recorded_clock && stat(path, &status) == 0 &&
            time_of(status.st_mtim) > store->recorded_clock);
}

Binary *binary_store_find(BinaryStore *store, const MapEvent *map) {
    SCOPED_FREE char *path = plain_path(map->path);
    MapEvent plain = *map;
    plain.path = path;
    uint64_t key = key_of(&plain);
    Binary *known = map_get_pointer(&store->binaries, key);
    if (known)
        return known;
    Object *object = nullptr;
    Error *failure = find_object(store, &plain, &object);
    if (object && !has_build_id(map) && !object->root && was_replaced(store, map, path)) {
        object_release(TAKE(object));
        failure =
            error_new("%s has changed since it was recorded; put the old one in a --sysroot", path);
    }
    return add(store, key, &plain, object, failure);
}

// A file can be rewritten in place, and its build id leaves out the symbols that we are after.
static uint64_t key_of_version(const Root *root, const MapEvent *map) {
    struct stat status = {};
    mapped_file_stat(root, map, &status);
    return hash_pair(key_of(map), hash_pair(time_of(status.st_mtim), (uint64_t)status.st_size));
}

Binary *binary_store_open(BinaryStore *store, pid_t pid, Root **root, const MapEvent *map) {
    SCOPED_FREE char *path = plain_path(map->path);
    MapEvent plain = *map;
    plain.path = path;
    bool is_vdso = strcmp(path, VDSO_PATH) == 0;
    bool is_32_bit = map->end <= UINT32_MAX;
    uint64_t key = is_vdso ? hash_pair(hash_bytes(path, strlen(path)), is_32_bit)
                           : key_of_version(*root, &plain);
    for (Binary *known; (known = map_get_pointer(&store->binaries, key)); key++) {
        if (object_is_intact(known->object))
            return known;
    }

    Object *object = nullptr;
    Error *failure = is_vdso ? mapped_file_vdso(pid, map, &object)
                             : mapped_file_open(pid, root, &plain, &object);
    // A failure has a key of its own, so that the next process to map the file is tried too.
    return add(store, failure ? ~key : key, &plain, object, failure);
}

uint64_t mapping_bias(const Object *object, const MapEvent *map, uint64_t likely) {
    uint64_t file_start = map->start - map->offset;
    if (!object)
        return file_start;
    if (object->type == ET_EXEC)
        return 0;
    const Segment *best = nullptr;
    const Segment *first_code = nullptr;
    VECTOR_FOR_EACH(segment, &object->segments) {
        if (segment->type != PT_LOAD || !(segment->flags & PF_X))
            continue;
        first_code = first_code ? first_code : segment;
        bool overlaps = segment->offset < map->offset + (map->end - map->start) &&
                        map->offset < segment->offset + segment->file_size;
        if (overlaps && (!best || file_start + segment->offset - segment->address == likely))
            best = segment;
    }
    if (best)
        return file_start + best->offset - best->address;
    // A debug file that stands in for its binary has the addresses, but not the offsets.
    if (first_code && !object_bytes_at(object, first_code->address).size)
        return map->start - (first_code->address & ~(uint64_t)0xfff);
    return file_start;
}
