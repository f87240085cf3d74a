#include "source/ptrace/syscalls.h"

#include <dirent.h>
#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "process/procfs.h"

// For a limit that we cannot learn: after this long the program gets its EINTR, and can decide.
#define UNKNOWN_LIMIT ((TimeLimit){10 * SECOND, -EINTR})

typedef enum {
    OTHER,
    CLOSE,
    WAIT, // the kernel keeps track of its limit
    WAIT_MILLISECONDS,
    WAIT_TIMESPEC,
    WAIT_OPAQUE,
    READ,
    RECEIVE,
    GET_RANDOM,
    CONNECT,
    WRITE,
    WRITE_VECTOR,
    SEND,
    TRANSFER, // any other that may move only a part
} Kind;

typedef struct {
    int host, i386; // -1 where there is none
    Kind kind;
    uint8_t argument; // the limit of a WAIT_*, or the flags of RECEIVE and SEND
    int8_t timed_out; // the result of a WAIT_*
} Row;

static const Row rows[] = {
    {SYS_close, 6, CLOSE},
    {SYS_restart_syscall, 0, WAIT},
    {SYS_nanosleep, 162, WAIT},
    {SYS_clock_nanosleep, 267, WAIT},
    {-1, 407, WAIT}, // clock_nanosleep_time64
    {SYS_futex, 240, WAIT},
    {-1, 422, WAIT}, // futex_time64
    {SYS_ppoll, 309, WAIT},
    {SYS_pselect6, 308, WAIT},
    {SYS_wait4, 114, WAIT},
    {SYS_waitid, 284, WAIT},
    {SYS_rt_sigsuspend, 179, WAIT},
    {SYS_semop, -1, WAIT},
    {SYS_msgrcv, 401, WAIT},
    {SYS_flock, 143, WAIT},
#ifdef SYS_poll
    {SYS_poll, 168, WAIT},
    {SYS_select, 142, WAIT},
    {SYS_pause, 29, WAIT},
    {SYS_epoll_wait, 256, WAIT_MILLISECONDS, 3},
#endif
    {SYS_epoll_pwait, 319, WAIT_MILLISECONDS, 3},
    {SYS_epoll_pwait2, -1, WAIT_TIMESPEC, 3},
    {SYS_io_getevents, 247, WAIT_TIMESPEC, 4},
    {SYS_rt_sigtimedwait, 177, WAIT_TIMESPEC, 2, -EAGAIN},
    {SYS_semtimedop, -1, WAIT_TIMESPEC, 3, -EAGAIN},
    {SYS_io_uring_enter, 426, WAIT_OPAQUE},
    {SYS_read, 3, READ},
    {SYS_readv, 145, READ},
    {SYS_accept, -1, READ},
    {SYS_accept4, 364, READ},
    {SYS_recvfrom, 371, RECEIVE, 3},
    {SYS_recvmsg, 372, RECEIVE, 2},
    {SYS_getrandom, 355, GET_RANDOM},
    {SYS_connect, 362, CONNECT},
    {SYS_write, 4, WRITE},
    {SYS_writev, 146, WRITE_VECTOR},
    {SYS_sendto, 369, SEND, 3},
    {SYS_sendmsg, 370, TRANSFER},
    {SYS_sendmmsg, 345, TRANSFER},
    {SYS_recvmmsg, 337, TRANSFER},
    {SYS_sendfile, 239, TRANSFER},
    {SYS_splice, 313, TRANSFER},
    {-1, 102, TRANSFER}, // socketcall
};

static const Row *row_of(const Syscall *call) {
    static const Row other = {-1, -1, OTHER};
    for (size_t i = 0; call->number >= 0 && i < COUNT_OF(rows); i++) {
        if (call->number == (call->arch == ARCH_I386 ? rows[i].i386 : rows[i].host))
            return &rows[i];
    }
    return &other;
}

bool syscall_waits(const Syscall *call) {
    Kind kind = row_of(call)->kind;
    return kind >= WAIT && kind <= RECEIVE;
}

bool syscall_may_fall_short(const Syscall *call) {
    const Row *row = row_of(call);
    return row->kind >= WRITE ||
           (row->kind == RECEIVE && call->arguments[row->argument] & MSG_WAITALL);
}

bool syscall_can_repeat(const Syscall *call) {
    return call->number >= 0 && row_of(call)->kind != CLOSE;
}

static bool is_endless_device(pid_t tid, uint64_t fd) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, (int)fd);
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISCHR(file.st_mode) || major(file.st_rdev) != 1)
        return false;
    unsigned device = minor(file.st_rdev);
    return device == 5 || device == 8 || device == 9; // zero, random, urandom
}

bool syscall_fill_was_cut(const Stopped *stopped) {
    const Syscall *call = &stopped->call;
    if (stopped->restarts || stopped->result <= 0)
        return false;
    Kind kind = row_of(call)->kind;
    if (kind == GET_RANDOM)
        return (uint64_t)stopped->result < call->arguments[1];
    return kind == READ && (uint64_t)stopped->result < call->arguments[2] &&
           is_endless_device(stopped->tid, call->arguments[0]);
}

static bool find_only_epoll(pid_t tid, uint64_t *fd) {
    static const char epoll[] = "anon_inode:[eventpoll]";
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/fd", tid);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    size_t count = 0;
    for (struct dirent *entry; count < 2 && (entry = readdir(folder));) {
        char link[sizeof epoll] = "";
        if (readlinkat(dirfd(folder), entry->d_name, link, sizeof link) > 0 &&
            memcmp(link, epoll, sizeof epoll) == 0) {
            *fd = strtoull(entry->d_name, NULL, 10);
            count++;
        }
    }
    closedir(folder);
    return count == 1;
}

void syscall_complete(Stopped *stopped, const Syscall *seen) {
    Syscall *call = &stopped->call;
    if (!stopped->lacks_first_argument || stopped->result != -EINTR)
        return;
    size_t rest = sizeof call->arguments - sizeof *call->arguments;
    if (seen->arch == call->arch && seen->number == call->number &&
        memcmp(seen->arguments + 1, call->arguments + 1, rest) == 0) {
        call->arguments[0] = seen->arguments[0];
        stopped->lacks_first_argument = false;
    } else if (call->number == SYS_epoll_pwait || call->number == SYS_epoll_pwait2) {
        stopped->lacks_first_argument = !find_only_epoll(stopped->tid, call->arguments);
    }
}

int borrow_descriptor(pid_t pid, uint64_t fd) {
    SCOPED_FD int process = (int)syscall(SYS_pidfd_open, pid, 0);
    return (int)syscall(SYS_pidfd_getfd, process, (int)fd, 0);
}

// An array of structs that are two of the thread's words each, as timespec and iovec are.
static bool read_pairs(const Stopped *stopped, uint64_t address, size_t count, Span *pairs) {
    size_t word = arch_info(stopped->call.arch)->word_size;
    if (!process_read_memory(stopped->tid, address, pairs, 2 * word * count))
        return false;
    for (size_t i = count; word == sizeof(uint32_t) && i-- > 0;) {
        uint32_t narrow[2];
        memcpy(narrow, (char *)pairs + i * sizeof narrow, sizeof narrow);
        pairs[i] = (Span){narrow[0], narrow[1]};
    }
    return true;
}

static uint64_t duration_of(uint64_t seconds, uint64_t nanoseconds) {
    return MIN(seconds, UINT32_MAX) * SECOND + nanoseconds;
}

static TimeLimit socket_limit(pid_t pid, const Syscall *call, int option, int64_t result) {
    SCOPED_FD int fd = borrow_descriptor(pid, call->arguments[0]);
    struct timeval limit;
    socklen_t size = sizeof limit;
    if (getsockopt(fd, SOL_SOCKET, option, &limit, &size) != 0)
        return UNKNOWN_LIMIT;
    return (TimeLimit){duration_of((uint64_t)limit.tv_sec, (uint64_t)limit.tv_usec * MICROSECOND),
                       result};
}

TimeLimit syscall_time_limit(pid_t pid, const Stopped *stopped) {
    const Syscall *call = &stopped->call;
    const Row *row = row_of(call);
    uint64_t argument = call->arguments[row->argument];
    Span time;
    switch (row->kind) {
    case WAIT:
        return (TimeLimit){0};
    case WAIT_MILLISECONDS:
        return (TimeLimit){(uint64_t)MAX((int32_t)argument, 0) * MILLISECOND, row->timed_out};
    case WAIT_TIMESPEC:
        if (!read_pairs(stopped, argument, 1, &time))
            return (TimeLimit){0};
        return (TimeLimit){duration_of(time.address, time.size), row->timed_out};
    case READ:
    case RECEIVE:
        return socket_limit(pid, call, SO_RCVTIMEO, -EAGAIN);
    case CONNECT:
        return socket_limit(pid, call, SO_SNDTIMEO, -EINPROGRESS);
    case WRITE:
    case WRITE_VECTOR:
    case SEND:
        return socket_limit(pid, call, SO_SNDTIMEO, -EAGAIN);
    default:
        return UNKNOWN_LIMIT;
    }
}

size_t syscall_output(const Stopped *stopped, Span spans[SPAN_LIMIT]) {
    const uint64_t *arguments = stopped->call.arguments;
    const Row *row = row_of(&stopped->call);
    if (row->kind == WRITE_VECTOR)
        return arguments[2] <= SPAN_LIMIT && read_pairs(stopped, arguments[1], arguments[2], spans)
                   ? arguments[2]
                   : 0;
    spans[0] = (Span){arguments[1], arguments[2]};
    return row->kind == WRITE || (row->kind == SEND && !(arguments[row->argument] &
                                                         ~(uint64_t)(MSG_NOSIGNAL | MSG_MORE)));
}
