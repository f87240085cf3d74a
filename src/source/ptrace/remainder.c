#include "source/ptrace/remainder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "process/procfs.h"
#include "source/ptrace/syscalls.h"

enum { CHUNK_SIZE = 64 * KIB, LARGEST_WRITE = 0x7ffff000 };

struct Remainder {
    Stopped stopped; // its result is how much has been written
    int fd;
    bool is_socket;
    uint64_t deadline;
    uint64_t total;
    Span spans[SPAN_LIMIT];
    uint8_t chunk[CHUNK_SIZE];
};

static bool has_our_rights(pid_t tid) {
    return procfs_status_number(tid, "Uid") == geteuid();
}

// Data on a local socket bears its writer's identity, which must not be a more powerful one.
static bool may_stand_in(int socket, pid_t tid) {
    int domain = AF_UNSPEC;
    socklen_t size = sizeof domain;
    getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &domain, &size);
    return domain == AF_INET || domain == AF_INET6 || (domain == AF_UNIX && has_our_rights(tid));
}

// The thread's descriptor itself; or, as containers often forbid that, a mere path to its file.
static int reach(pid_t pid, const Stopped *stopped, int *flags) {
    int fd = borrow_descriptor(pid, stopped->call.arguments[0]);
    *flags = fcntl(fd, F_GETFL);
    if (fd >= 0 || !has_our_rights(stopped->tid))
        return fd;
    char path[64];
    snprintf(path, sizeof path, "fdinfo/%d", (int)stopped->call.arguments[0]);
    SCOPED_VECTOR Buffer text = {0};
    error_free(procfs_read(stopped->tid, path, &text));
    const char *line = strstr(buffer_as_string(&text), "flags:");
    *flags = line ? (int)strtol(line + strlen("flags:"), NULL, 8) : O_RDONLY;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", stopped->tid, (int)stopped->call.arguments[0]);
    return open(path, O_PATH | O_CLOEXEC);
}

static int open_output(pid_t pid, const Stopped *stopped, bool *is_socket) {
    int flags;
    SCOPED_FD int fd = reach(pid, stopped, &flags);
    struct stat file;
    if (fstat(fd, &file) != 0 || flags & (O_NONBLOCK | O_DIRECT) || (flags & O_ACCMODE) == O_RDONLY)
        return -1;
    *is_socket = S_ISSOCK(file.st_mode);
    if (!S_ISFIFO(file.st_mode))
        return *is_socket && may_stand_in(fd, stopped->tid) ? fd_take(&fd) : -1;
    // A pipe is opened anew, so that it can be non-blocking for us alone.
    char path[48];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
}

Remainder *remainder_create(pid_t pid, const Stopped *stopped) {
    if (stopped->restarts || stopped->result <= 0)
        return NULL;
    Span spans[SPAN_LIMIT];
    size_t count = syscall_output(stopped, spans);
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += MIN(spans[i].size, LARGEST_WRITE - total);
    bool is_socket;
    int fd = (uint64_t)stopped->result < total ? open_output(pid, stopped, &is_socket) : -1;
    if (fd < 0)
        return NULL;

    Remainder *remainder = NEW(Remainder);
    remainder->stopped = *stopped;
    remainder->fd = fd;
    remainder->is_socket = is_socket;
    remainder->total = total;
    uint64_t limit = is_socket ? syscall_time_limit(pid, stopped).duration : 0;
    remainder->deadline = limit ? clock_now() + limit : UINT64_MAX;
    memcpy(remainder->spans, spans, count * sizeof *spans);
    return remainder;
}

void remainder_destroy(Remainder *remainder) {
    if (remainder)
        fd_close(&remainder->fd);
    free(remainder);
}

int remainder_fd(const Remainder *remainder) {
    return remainder->fd;
}

bool remainder_advance(Remainder *remainder) {
    if (poll(&(struct pollfd){remainder->fd, POLLOUT}, 1, 0) == 0)
        return clock_now() >= remainder->deadline;
    Stopped *stopped = &remainder->stopped;
    int64_t done = stopped->result;
    uint64_t offset = (uint64_t)done;
    uint64_t left = remainder->total - offset;
    const Span *span = remainder->spans;
    for (; offset >= span->size; span++)
        offset -= span->size;
    size_t size = MIN(span->size - offset, MIN(left, CHUNK_SIZE));
    if (!process_read_memory(stopped->tid, span->address + offset, remainder->chunk, size))
        return true;

    // Were we killed during the write, no count would be true, and a wrong one corrupts the output.
    stopped_set_result(stopped, -EIO);
    // The SIGPIPE that this may raise is blocked on our thread. The program gets its own when it
    // writes again.
    ssize_t wrote = remainder->is_socket
                        ? send(remainder->fd, remainder->chunk, size, MSG_DONTWAIT | MSG_NOSIGNAL)
                        : write(remainder->fd, remainder->chunk, size);
    bool failed = wrote < 0 && errno != EAGAIN;
    stopped_set_result(stopped, done + MAX(wrote, 0));
    return failed || (uint64_t)wrote == left;
}
