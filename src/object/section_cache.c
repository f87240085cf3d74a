#include "object/section_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <libgen.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/text.h"

constexpr uint64_t SMALLEST_SECTION = 64 * KIB;
constexpr uint64_t LARGEST_SECTION = 64 * MIB;
constexpr uint64_t CACHE_SIZE = 256 * MIB;
// The cache must not be what fills the disk that the profile goes to.
constexpr uint64_t LEFT_FREE = 1024 * MIB;
constexpr time_t LIFETIME = (time_t)30 * 24 * 60 * 60;

#define SUFFIX ".section"

char *section_cache_folder(void) {
    const char *chosen = environment_value("SPOOR_CACHE");
    if (!chosen)
        return environment_cache_path("spoor");
    return strcmp(chosen, "off") == 0 ? nullptr : memory_copy_string(chosen);
}

// The name is made of what only this file can have. Its build id and its checksum could be copied
// by another user, whose file would then stand in for it.
CachePlace section_cache_place(const char *folder, const Object *object, Bytes stream,
                               uint64_t size) {
    if (!folder || !object->stamp || size < SMALLEST_SECTION || size > LARGEST_SECTION)
        return (CachePlace){};
    Cursor trailer = cursor_over(stream);
    cursor_seek(&trailer, stream.size - sizeof(uint32_t));
    CachePlace place = {folder, .size = size, .checksum = __builtin_bswap32(cursor_u32(&trailer))};
    snprintf(place.name, sizeof place.name, "%016" PRIx64 "-%tx" SUFFIX, object->stamp,
             stream.data - object->image.data);
    return place;
}

// Negative unless we alone can write there.
static int open_folder(const CachePlace *place) {
    SCOPED_FD int fd = place->folder ? open(place->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    struct stat status;
    bool is_ours = fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
                   !(status.st_mode & (S_IWGRP | S_IWOTH));
    return is_ours ? fd_take(&fd) : -1;
}

// A file may be cut short or damaged, as it is written in place and never synced.
void *section_cache_map(const CachePlace *place) {
    SCOPED_FD int folder = open_folder(place);
    SCOPED_FD int fd = folder < 0 ? -1 : openat(folder, place->name, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return nullptr;
    void *contents = (uint64_t)status.st_size == place->size
                         ? mmap(nullptr, place->size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0)
                         : MAP_FAILED;
    if (contents != MAP_FAILED) {
        if (libdeflate_adler32(1, contents, place->size) == place->checksum)
            return contents;
        munmap(contents, place->size);
    }
    unlinkat(folder, place->name, 0);
    return nullptr;
}

// Only within a folder of ours: under sudo the home may be that of a user who could not remove it.
static void make_folder(const char *path) {
    SCOPED_FREE char *copy = memory_copy_string(path);
    struct stat parent;
    if (stat(dirname(copy), &parent) == 0 && parent.st_uid == geteuid())
        mkdir(path, 0700);
}

// Returns the size of the rest. Nothing young makes way, or else more debug data than there is room
// for would be written anew in every run.
static uint64_t remove_old_sections(DIR *listing) {
    uint64_t total = 0;
    time_t now = time(nullptr);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat status;
        if (!text_ends_with(entry->d_name, SUFFIX) ||
            fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (status.st_mtime > now - LIFETIME || unlinkat(dirfd(listing), entry->d_name, 0) != 0)
            total += (uint64_t)status.st_size;
    }
    return total;
}

bool section_cache_prepare(const CachePlace *place) {
    struct rlimit file_size; // writing past it would raise SIGXFSZ
    if (!place->folder || getrlimit(RLIMIT_FSIZE, &file_size) != 0 ||
        file_size.rlim_cur < place->size)
        return false;
    SCOPED_FREE char *copy = memory_copy_string(place->folder);
    make_folder(dirname(copy));
    make_folder(place->folder);
    int folder = open_folder(place);
    if (folder < 0)
        return false;
    DIR *listing = memory_checked(fdopendir(folder));
    struct statvfs disk;
    bool has_room = remove_old_sections(listing) + place->size <= CACHE_SIZE &&
                    fstatvfs(folder, &disk) == 0 &&
                    disk.f_bavail * disk.f_frsize >= LEFT_FREE + place->size;
    closedir(listing);
    return has_room;
}

void section_cache_store(const CachePlace *place, Bytes contents) {
    SCOPED_FD int folder = open_folder(place);
    SCOPED_FD int fd =
        folder < 0 ? -1
                   : openat(folder, place->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    SCOPED(error_free_scoped) Error *error = fd_write_all(fd, contents);
    if (error)
        unlinkat(folder, place->name, 0);
}
