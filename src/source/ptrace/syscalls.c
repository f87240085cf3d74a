#include "source/ptrace/syscalls.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "process/procfs.h"

// For a limit that we cannot learn: after this long the program gets its EINTR, and can decide.
#define UNKNOWN_LIMIT ((TimeLimit){10 * SECOND, -EINTR})

enum { I386_SOCKETCALL = 102 };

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
    uint64_t address, size;
} Span;

typedef struct {
    int host, i386; // -1 where there is none
    Kind kind;
    uint8_t argument; // the limit of a WAIT_*, or the flags of a call on a socket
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
    {SYS_sendmsg, 370, TRANSFER, 2},
    {SYS_sendmmsg, 345, TRANSFER, 3},
    {SYS_recvmmsg, 337, TRANSFER, 3},
    {SYS_sendfile, 239, TRANSFER},
    {SYS_splice, 313, TRANSFER},
    {-1, I386_SOCKETCALL, TRANSFER},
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

static bool stat_descriptor(pid_t tid, uint64_t fd, struct stat *file) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, (int)fd);
    return stat(path, file) == 0;
}

static bool is_memory_device(const struct stat *file) {
    return S_ISCHR(file->st_mode) && major(file->st_rdev) == 1;
}

static bool is_endless_device(pid_t tid, uint64_t fd) {
    struct stat file;
    if (!stat_descriptor(tid, fd, &file) || !is_memory_device(&file))
        return false;
    unsigned device = minor(file.st_rdev);
    return device == 5 || device == 8 || device == 9; // zero, random, urandom
}

bool syscall_read_less(const Stopped *stopped) {
    const Syscall *call = &stopped->call;
    Kind kind = row_of(call)->kind;
    return (kind == GET_RANDOM || kind == READ) && !stopped->restarts && stopped->result > 0 &&
           (uint64_t)stopped->result < call->arguments[kind == READ ? 2 : 1];
}

bool syscall_fills(pid_t tid, const Syscall *call) {
    return row_of(call)->kind == GET_RANDOM || is_endless_device(tid, call->arguments[0]);
}

static int borrow_descriptor(pid_t pid, uint64_t fd) {
    SCOPED_FD int process = (int)syscall(SYS_pidfd_open, pid, 0);
    return (int)syscall(SYS_pidfd_getfd, process, (int)fd, 0);
}

// An array of structs that are two of the thread's words each, as timespec and iovec are.
static bool read_pairs(pid_t tid, Arch arch, uint64_t address, size_t count, Span *pairs) {
    size_t word = arch_info(arch)->word_size;
    if (!process_read_memory(tid, address, pairs, 2 * word * count))
        return false;
    for (size_t i = count; word == sizeof(uint32_t) && i-- > 0;) {
        uint32_t narrow[2];
        memcpy(narrow, (char *)pairs + i * sizeof narrow, sizeof narrow);
        pairs[i] = (Span){narrow[0], narrow[1]};
    }
    return true;
}

static bool is_large(pid_t tid, const Syscall *call) {
    Kind kind = row_of(call)->kind;
    uint64_t count = call->arguments[2];
    if (kind != WRITE_VECTOR)
        return (kind != WRITE && kind != SEND) || count > PIPE_BUF;
    Span spans[IOV_MAX];
    if (count > IOV_MAX || !read_pairs(tid, call->arch, call->arguments[1], count, spans))
        return false;
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += spans[i].size;
    return total > PIPE_BUF;
}

bool descriptor_blocks(pid_t tid, uint64_t fd) {
    struct stat file;
    if (!stat_descriptor(tid, fd, &file) || is_memory_device(&file) ||
        !(S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) || S_ISCHR(file.st_mode)))
        return false;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fdinfo/%d", tid, (int)fd);
    int64_t flags = file_read_field(path, "flags");
    return flags >= 0 && !(flags & O_NONBLOCK);
}

// The call of its own that an i386 socketcall stands for, if that moves data.
static Syscall unpack_socketcall(pid_t tid, const Syscall *packed) {
    static const struct {
        int number;
        size_t count;
    } calls[] = {[9] = {369, 4},  [10] = {371, 4}, [11] = {369, 6}, [12] = {371, 6},
                 [16] = {370, 3}, [17] = {372, 3}, [19] = {337, 5}, [20] = {345, 4}};
    Syscall call = {ARCH_I386, -1};
    uint64_t which = (uint32_t)packed->arguments[0];
    uint32_t words[SYSCALL_ARGUMENTS] = {};
    if (which < COUNT_OF(calls) && calls[which].count &&
        process_read_memory(tid, packed->arguments[1], words, calls[which].count * sizeof *words))
        call.number = calls[which].number;
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        call.arguments[i] = words[i];
    return call;
}

bool syscall_is_fragile(pid_t tid, const Syscall *call) {
    Syscall unpacked;
    if (call->arch == ARCH_I386 && call->number == I386_SOCKETCALL) {
        unpacked = unpack_socketcall(tid, call);
        call = &unpacked;
    }
    uint8_t flags = row_of(call)->argument;
    return syscall_may_fall_short(call) && !(flags && call->arguments[flags] & MSG_DONTWAIT) &&
           is_large(tid, call) && descriptor_blocks(tid, call->arguments[0]);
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
        return (TimeLimit){};
    case WAIT_MILLISECONDS:
        return (TimeLimit){(uint64_t)MAX((int32_t)argument, 0) * MILLISECOND, row->timed_out};
    case WAIT_TIMESPEC:
        if (!read_pairs(stopped->tid, call->arch, argument, 1, &time))
            return (TimeLimit){};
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
