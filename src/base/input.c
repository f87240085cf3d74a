#include "base/input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

constexpr size_t READ_SIZE = 256 * KIB;
constexpr size_t RELEASE_STEP = HUGE_PAGE;

Error *input_open(Input *input, const char *path) {
    bool is_stdin = strcmp(path, "-") == 0;
    *input = (Input){.name = memory_copy_string(is_stdin ? "standard input" : path)};
    input->fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
                         : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (input->fd < 0 || fstat(input->fd, &status) != 0)
        return error_system(errno, "cannot open %s", input->name);
    if (S_ISDIR(status.st_mode))
        return error_system(EISDIR, "cannot read %s", input->name);
    if (S_ISREG(status.st_mode) && status.st_size > 0 && lseek(input->fd, 0, SEEK_CUR) == 0) {
        void *data = mmap(nullptr, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, input->fd, 0);
        if (data == MAP_FAILED)
            return error_system(errno, "cannot map %s", input->name);
        input->mapped = (Bytes){data, (size_t)status.st_size};
    }
    return nullptr;
}

void input_init_bytes(Input *input, const char *name, Bytes bytes) {
    *input = (Input){.name = memory_copy_string(name), .fd = -1, .mapped = bytes};
}

void input_deinit(Input *input) {
    if (!input->name)
        return;
    if (input->fd >= 0 && input->mapped.data)
        munmap((void *)input->mapped.data, input->mapped.size);
    fd_close(&input->fd);
    free(input->name);
    VECTOR_FREE(&input->window);
    *input = (Input){};
}

static void fill_window(Input *input, size_t size) {
    Buffer *window = &input->window;
    if (input->window_start) {
        window->count -= input->window_start;
        memmove(window->items, window->items + input->window_start, window->count);
        input->window_start = 0;
    }
    // Growing as bytes come keeps a false length field from costing memory.
    while (window->count < size && input->fd >= 0 && !input->failure) {
        VECTOR_RESERVE(window, READ_SIZE);
        ssize_t got = TEMP_FAILURE_RETRY(read(input->fd, window->items + window->count, READ_SIZE));
        if (got <= 0) {
            input->failure = got ? errno : 0;
            return;
        }
        window->count += (size_t)got;
    }
}

Bytes input_peek(Input *input, size_t size) {
    if (input->mapped.data)
        return bytes_slice(input->mapped, input->offset,
                           MIN(size, input->mapped.size - input->offset));
    if (input->window.count - input->window_start < size)
        fill_window(input, size);
    return bytes_slice(buffer_bytes(&input->window), input->window_start,
                       MIN(size, input->window.count - input->window_start));
}

bool input_skip(Input *input, uint64_t size) {
    while (size) {
        size_t got = input_peek(input, input->mapped.data ? size : MIN(size, READ_SIZE)).size;
        if (!got)
            return false;
        input->offset += got;
        input->window_start += input->mapped.data ? 0 : got;
        size -= got;
    }
    return true;
}

Error *input_peek_rest(Input *input, size_t limit, Bytes *rest) {
    *rest = input_peek(input, limit + 1);
    if (input->failure)
        return error_system(input->failure, "cannot read %s", input->name);
    if (rest->size > limit)
        return error_new("%s is over the limit of %zu MiB for its kind", input->name, limit / MIB);
    return nullptr;
}

static void give_back(const Input *input, uint64_t start, uint64_t end) {
    if (input->fd >= 0 && start < end)
        madvise((void *)(input->mapped.data + start), end - start, MADV_DONTNEED);
}

void input_release(Input *input, uint64_t offset) {
    offset = MIN(offset, input->mapped.size) / RELEASE_STEP * RELEASE_STEP;
    give_back(input, input->revisited_start, input->revisited_end);
    input->revisited_end = 0;
    give_back(input, input->released, offset);
    input->released = MAX(input->released, offset);
}

void input_revisit(Input *input, const uint8_t *place) {
    uint64_t start = (uint64_t)(place - input->mapped.data) / RELEASE_STEP * RELEASE_STEP;
    if (start >= input->released)
        return;
    // What starts in one step may end in the next.
    uint64_t end = MIN(start + 2 * RELEASE_STEP, input->released);
    input->revisited_start = input->revisited_end ? MIN(input->revisited_start, start) : start;
    input->revisited_end = MAX(input->revisited_end, end);
}
