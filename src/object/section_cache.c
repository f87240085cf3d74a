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
enum { HOUR = 60 * 60, DAY = 24 * HOUR, MONTH = 30 * DAY };

#define SUFFIX ".section"

char *section_cache_folder(void) {
    const char *chosen = environment_value("SPOOR_CACHE");
    SCOPED_FREE char *folder =
        chosen ? memory_copy_string(chosen) : environment_cache_path("spoor");
    return folder && *folder == '/' ? TAKE(folder) : nullptr;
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

// A crash may have left it damaged, as it is never synced.
void *section_cache_map(const CachePlace *place) {
    SCOPED_FD int folder = open_folder(place);
    SCOPED_FD int fd = folder < 0 ? -1 : openat(folder, place->name, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || (uint64_t)status.st_size != place->size)
        return nullptr;
    void *contents = mmap(nullptr, place->size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    if (contents == MAP_FAILED)
        return nullptr;
    if (libdeflate_adler32(1, contents, place->size) != place->checksum) {
        munmap(contents, place->size);
        return nullptr;
    }
    if (status.st_mtime < time(nullptr) - HOUR) // the time of its last use
        futimens(fd, nullptr);
    return contents;
}

// Under sudo the path may be that of a user, who would be locked out of a folder that we made.
// So it must lie in one of ours; only spoor's own may lie in one for all, such as /tmp.
static void make_folder(const char *path, bool is_spoors) {
    SCOPED_FREE char *copy = memory_copy_string(path);
    struct stat parent;
    if (stat(dirname(copy), &parent) == 0 &&
        (parent.st_mode & S_ISVTX ? is_spoors : parent.st_uid == geteuid()) &&
        mkdir(path, 0700) == 0)
        chmod(path, 0700); // whatever the umask
}

// Returns the size of the sections that are left.
static uint64_t remove_unused(int folder, time_t age) {
    int fd = openat(folder, ".", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return CACHE_SIZE;
    DIR *listing = memory_checked(fdopendir(fd));
    uint64_t total = 0;
    time_t limit = time(nullptr) - age;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat status;
        if (text_ends_with(entry->d_name, SUFFIX) &&
            fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            (status.st_mtime > limit || unlinkat(folder, entry->d_name, 0) != 0))
            total += (uint64_t)status.st_size;
    }
    closedir(listing);
    return total;
}

// What is in use never makes way, or else more debug data than there is room for would be written
// anew in every run.
static bool make_room(int folder, uint64_t size) {
    struct rlimit file_size; // writing past it would raise SIGXFSZ
    struct statvfs disk;
    return getrlimit(RLIMIT_FSIZE, &file_size) == 0 && file_size.rlim_cur >= size &&
           (remove_unused(folder, MONTH) + size <= CACHE_SIZE ||
            remove_unused(folder, DAY) + size <= CACHE_SIZE) &&
           fstatvfs(folder, &disk) == 0 && disk.f_bavail * disk.f_frsize >= LEFT_FREE + size;
}

void section_cache_store(const CachePlace *place, Bytes contents) {
    if (!place->folder)
        return;
    SCOPED_FREE char *copy = memory_copy_string(place->folder);
    make_folder(dirname(copy), false);
    make_folder(place->folder, true);
    SCOPED_FD int folder = open_folder(place);
    if (folder < 0 || !make_room(folder, contents.size))
        return;
    SCOPED_FREE char *draft = memory_printf("%d-%s", gettid(), place->name);
    SCOPED_FD int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    SCOPED(error_free_scoped) Error *error = fd_write_all(fd, contents);
    if (error || renameat(folder, draft, folder, place->name) != 0)
        unlinkat(folder, draft, 0);
}
