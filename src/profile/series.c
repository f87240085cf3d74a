#include "profile/series.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "profile/spoor_file.h"

#define NAME_START "spoor-%Y%m%d-%H%M%S."

typedef struct {
    char text[64];
} Name;

static Name name_at(uint64_t clock) {
    Name name;
    struct tm parts;
    gmtime_r(&(time_t){(time_t)(clock / SECOND)}, &parts);
    size_t length = strftime(name.text, sizeof name.text, NAME_START, &parts);
    snprintf(name.text + length, sizeof name.text - length, "%06" PRIu64 "Z.spoor",
             clock % SECOND / MICROSECOND);
    return name;
}

// 0 unless this is exactly a name that we would write.
static uint64_t clock_of_name(const char *name) {
    struct tm parts = {};
    const char *rest = strptime(name, NAME_START, &parts);
    if (!rest)
        return 0;
    uint64_t clock = (uint64_t)timegm(&parts) * SECOND + strtoull(rest, nullptr, 10) * MICROSECOND;
    return strcmp(name_at(clock).text, name) == 0 ? clock : 0;
}

char *series_new_path(const char *folder) {
    return memory_printf("%s/%s", folder, name_at(clock_read(CLOCK_REALTIME)).text);
}

static int compare_files(const void *a, const void *b) {
    return COMPARE(((const SeriesFile *)a)->start_clock, ((const SeriesFile *)b)->start_clock);
}

Error *series_list(const char *path, Series *series) {
    DIR *folder = opendir(path);
    if (!folder)
        return error_system(errno, "cannot list %s", path);
    for (struct dirent *entry; (entry = readdir(folder));) {
        uint64_t start = clock_of_name(entry->d_name);
        struct stat status;
        // NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): an open folder has a descriptor
        if (!start || fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        VECTOR_PUSH(&series->files,
                    (SeriesFile){arena_printf(&series->text, "%s/%s", path, entry->d_name), start,
                                 (uint64_t)status.st_size});
    }
    closedir(folder);
    VECTOR_SORT(&series->files, compare_files);
    return nullptr;
}

void series_deinit(Series *series) {
    VECTOR_FREE(&series->files);
    arena_deinit(&series->text);
}

// An empty one was made just before its recorder was killed.
static bool is_profile(const char *path) {
    uint8_t start[16];
    SCOPED_FD int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    ssize_t size = read(fd, start, sizeof start);
    return size == 0 || (size > 0 && spoor_file_recognize((Bytes){start, (size_t)size}));
}

Error *series_trim(const char *folder, uint64_t budget, const char *spared) {
    SCOPED(series_deinit) Series series = {};
    TRY(series_list(folder, &series));
    uint64_t total = 0;
    VECTOR_FOR_EACH(file, &series.files)
        total += file->size;
    VECTOR_FOR_EACH(file, &series.files) {
        if (total <= budget || strcmp(file->path, spared) >= 0)
            break;
        if (is_profile(file->path) && unlink(file->path) != 0 && errno != ENOENT)
            return error_system(errno, "cannot remove %s", file->path);
        total -= file->size;
    }
    return nullptr;
}
