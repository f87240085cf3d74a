#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"

void fd_close(int *fd) {
    if (*fd >= 0)
        close(fd_take(fd));
}

void stream_close(FILE **stream) {
    if (*stream)
        fclose(TAKE(*stream));
}

Error *fd_read_all(int fd, size_t limit, Buffer *contents) {
    for (size_t total = 0; total <= limit;) {
        VECTOR_RESERVE(contents, 4 * KIB);
        size_t room = contents->capacity - contents->count;
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, contents->items + contents->count, room));
        if (got <= 0)
            return got ? error_system(errno, "cannot read") : nullptr;
        contents->count += (size_t)got;
        total += (size_t)got;
    }
    return error_system(EFBIG, "more than the limit of %zu bytes", limit);
}

Error *file_read_all(const char *path, size_t limit, Buffer *contents) {
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_system(errno, "cannot open %s", path);
    return error_context(fd_read_all(fd, limit, contents), "%s", path);
}

Error *fd_write_all(int fd, Bytes bytes) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t wrote = TEMP_FAILURE_RETRY(write(fd, bytes.data + done, bytes.size - done));
        if (wrote < 0)
            return error_system(errno, "cannot write");
        done += (size_t)wrote;
    }
    return nullptr;
}

int64_t file_read_number(const char *path, int64_t fallback) {
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    char text[32] = "";
    if (fd < 0 || read(fd, text, sizeof text - 1) <= 0)
        return fallback;
    char *end;
    int64_t number = strtoll(text, &end, 10);
    return end == text ? fallback : number;
}

int64_t file_read_field(const char *path, const char *label) {
    SCOPED_VECTOR Buffer contents = {};
    error_free(file_read_all(path, MIB, &contents));
    char start[64];
    snprintf(start, sizeof start, "\n%s:", label);
    char *at = strstr(buffer_as_string(&contents), start);
    int64_t number = -1;
    for (at = at ? at + strlen(start) : nullptr; at && *at == '\t';)
        number = strtoll(at + 1, &at, 0);
    return number;
}

uint64_t file_stamp(const struct stat *status) {
    return hash_pair(hash_pair(status->st_dev, status->st_ino), time_of(status->st_ctim));
}

const char *path_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
