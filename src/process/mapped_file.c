#include "process/mapped_file.h"

#include <elf.h>
#include <inttypes.h>
#include <stdarg.h>
#include <unistd.h>

#include "base/cursor.h"
#include "process/procfs.h"

constexpr size_t COMPARED_SIZE = 16 * KIB;
constexpr size_t IMAGE_LIMIT = 1024 * MIB;

enum { DESCRIPTORS_TRIED = 256 };

void mapped_file_stat(const Root *root, const MapEvent *map, struct stat *status) {
    if (!root_stat(root, map->path, status) || (map->inode && status->st_ino != map->inode))
        *status = (struct stat){};
}

bool mapped_file_is_in_memory(pid_t pid, uint64_t address, Bytes bytes) {
    uint8_t memory[COMPARED_SIZE];
    size_t size = MIN(bytes.size, sizeof memory);
    return size && process_read_memory(pid, address, memory, size) &&
           memcmp(memory, bytes.data, size) == 0;
}

void mapped_file_update_root(pid_t pid, Root **root) {
    SCOPED(root_release_scoped) Root *present = nullptr;
    error_free(root_of_process(pid, &present));
    if (present && !root_equal(present, *root)) {
        root_release(*root);
        *root = TAKE(present);
    }
}

// The device is not compared, as btrfs and overlayfs report another one in stat than in a mapping.
// Where even the inode differs, as under FUSE, the bytes decide.
static bool is_the_mapped_file(pid_t tid, const MapEvent *map, int fd, const Object *object) {
    if (map->build_id && map->build_id->size)
        return build_id_matches(map->build_id, &object->build_id);
    struct stat status;
    if (fstat(fd, &status) == 0 && status.st_ino == map->inode)
        return true;
    Bytes image = object->image;
    return map->offset < image.size &&
           mapped_file_is_in_memory(
               tid, map->start,
               bytes_slice(image, map->offset,
                           MIN(image.size - map->offset, map->end - map->start)));
}

typedef Error *Opener(const Root *root, const char *path, int *fd);

static Error *try_file(pid_t tid, Root *root, const MapEvent *map, Opener *open_file,
                       const char *name, Object **result) {
    SCOPED_FD int fd = -1;
    SCOPED(object_release_scoped) Object *object = nullptr;
    TRY(open_file(root, name, &fd));
    TRY(object_from_fd(fd, map->path, root, &object));
    if (!is_the_mapped_file(tid, map, fd, object))
        return error_new("%s was replaced before it could be read", map->path);
    *result = TAKE(object);
    return nullptr;
}

PRINTF_LIKE(5, 6)
static void try_link(pid_t tid, Root *root, const MapEvent *map, Object **object,
                     const char *format, ...) {
    if (*object)
        return;
    char link[96];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(link, sizeof link, format, arguments);
    va_end(arguments);
    error_free(try_file(tid, root, map, root_open_link, link, object));
}

// The loader has added the load address to the pointers in the dynamic section.
static void undo_relocation(Object *copy, uint64_t base) {
    const Segment *dynamic = object_segment(copy, PT_DYNAMIC);
    Bytes words =
        dynamic ? bytes_slice(copy->image, dynamic->offset, dynamic->file_size) : (Bytes){};
    unsigned size = copy->is_64_bit ? 8 : 4;
    for (Cursor cursor = cursor_over(words);
         copy->type == ET_DYN && cursor_left(&cursor) >= size;) {
        uint64_t address = cursor_word(&cursor, size) - base;
        if (address < copy->image.size)
            memcpy((uint8_t *)cursor.at - size, &address, size);
    }
}

// Without privilege, a deleted library can only be pieced together from what is mapped of it.
// That has its unwind data and dynamic symbols.
static Error *copy_from_memory(pid_t tid, const MapEvent *map, Object **object) {
    SCOPED(proc_maps_deinit) ProcMaps maps = {};
    TRY(procfs_read_maps(tid, &maps));
    const ProcMapping *code = nullptr;
    VECTOR_FOR_EACH(mapping, &maps.mappings) {
        if (mapping->start <= map->start && map->start < mapping->end &&
            strncmp(mapping->path, map->path, strlen(map->path)) == 0)
            code = mapping;
    }
    SCOPED_VECTOR Buffer image = {};
    VECTOR_RESERVE(&image, SELFMAG);
    uint64_t base = 0;
    VECTOR_FOR_EACH(mapping, &maps.mappings) {
        size_t size = mapping->end - mapping->start;
        // Writable pages hold the program's data, which is none of our business.
        if (!code || mapping->inode != code->inode || !mapping->readable || mapping->writable ||
            mapping->offset > IMAGE_LIMIT || size > IMAGE_LIMIT - mapping->offset)
            continue;
        base = base ? base : mapping->start;
        VECTOR_EXTEND_TO(&image, mapping->offset + size);
        process_read_memory(tid, mapping->start, image.items + mapping->offset, size);
        if (memcmp(image.items, ELFMAG, SELFMAG) != 0)
            break;
    }
    TRY(object_from_bytes(buffer_bytes(&image), map->path, object));
    (*object)->sections.count = 0; // their headers are never mapped on purpose
    undo_relocation(*object, base);
    if (!is_the_mapped_file(tid, map, -1, *object))
        object_release(TAKE(*object));
    return nullptr;
}

Error *mapped_file_open(pid_t pid, Root **root, const MapEvent *map, Object **object) {
    pid_t tid = procfs_living_thread(pid);
    mapped_file_update_root(tid, root);
    try_link(tid, *root, map, object, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, map->start,
             map->end);
    try_link(tid, *root, map, object, "/proc/%d/exe", tid);
    if (*object)
        return nullptr;
    SCOPED(error_free_scoped)
    Error *failure = try_file(tid, *root, map, root_open, map->path, object);
    // /proc/PID/maps gives a chrooted process's paths as we see them.
    if (!*object) {
        SCOPED(root_release_scoped) Root *outside = root_with_our_files(*root);
        error_free(try_file(tid, outside, map, root_open, map->path, object));
    }
    for (int fd = 0; fd < DESCRIPTORS_TRIED && strncmp(map->path, "/memfd:", 7) == 0; fd++)
        try_link(tid, *root, map, object, "/proc/%d/fd/%d", tid, fd);
    if (!*object)
        error_free(copy_from_memory(tid, map, object));
    return *object ? nullptr : TAKE(failure);
}

Error *mapped_file_vdso(pid_t pid, const MapEvent *map, Object **object) {
    if (map->end > UINT32_MAX)
        return object_of_own_vdso(object);
    size_t size = MIN(map->end - map->start, MIB);
    SCOPED_FREE uint8_t *image = NEW_ARRAY(uint8_t, size);
    if (!process_read_memory(procfs_living_thread(pid), map->start, image, size))
        return error_new("the process ended before its vdso could be read");
    return object_from_bytes((Bytes){image, size}, VDSO_PATH, object);
}
