// Does what a tracer is apt to disturb, and exits with 1 on the first thing that it should not see.
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "not %s: %m\n", #condition), exit(1)))
// Repeats a statement until this thread has used that much CPU time.
#define FOR_CPU_TIME(seconds)                                                                      \
    for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + (seconds);                             \
         seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;)

enum { BLOCK = 1 << 20, PATTERN = 251 };
enum { PATIENCE = 3 }; // seconds; an emulated CPU would take minutes

static volatile sig_atomic_t caught;
static char block[BLOCK + PATTERN];
static struct epoll_event event;

static void count_signal(int signal) {
    caught += signal != 0;
}

static sigset_t only(int signal) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

static pid_t fork_helper(void) {
    pid_t child = fork();
    if (!child)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child;
}

static int status_of(pid_t child, int flags) {
    int status;
    CHECK(waitpid(child, &status, flags) == child);
    return status;
}

// Always on the point of sleeping, in calls that the kernel never restarts.
static void short_waits(void) {
    int epoll = epoll_create1(0);
    CHECK(epoll_create1(0) >= 0); // so that a wait's descriptor cannot be guessed
    sigset_t set = only(SIGUSR2);
    prctl(PR_SET_TIMERSLACK, 1);
    double end = seconds_on(CLOCK_MONOTONIC) + PATIENCE;
    for (int wait = 0; wait < 4000 && seconds_on(CLOCK_MONOTONIC) < end; wait++) {
        CHECK(sigtimedwait(&set, NULL, &(struct timespec){0, 20000}) < 0 && errno == EAGAIN);
        CHECK(wait % 16 || epoll_wait(epoll, &event, 1, 1) == 0);
        SPIN(0.00001);
    }
}

// Each wait gets many signals that mean nothing, and must neither fail, end early nor last forever.
static void ignored_signals(void) {
    CHECK(signal(SIGUSR1, SIG_IGN) != SIG_ERR);
    pid_t parent = getpid();
    if (!fork_helper()) {
        for (int turn = 0; usleep(10000) == 0; turn++)
            kill(parent, turn % 2 ? SIGWINCH : SIGUSR1);
    }
    int pair[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 200000},
               sizeof(struct timeval));
    sigset_t set = only(SIGUSR2);
    double start = seconds_on(CLOCK_MONOTONIC);
    CHECK(epoll_wait(epoll_create1(0), &event, 1, 200) == 0);
    CHECK(sigtimedwait(&set, NULL, &(struct timespec){0, 200000000}) < 0 && errno == EAGAIN);
    CHECK(read(pair[0], block, 1) < 0 && errno == EAGAIN);
    CHECK(seconds_on(CLOCK_MONOTONIC) - start > 0.59);
}

// Every signal that has a handler arrives once, and ends the wait.
static void handled_signals(void) {
    enum { SIGNALS = 500 };
    int turns[2];
    CHECK(pipe(turns) == 0);
    sigset_t set = only(SIGUSR1);
    sigset_t open;
    sigprocmask(SIG_BLOCK, &set, &open);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_signal}, NULL);
    pid_t parent = getpid();
    if (!fork_helper()) {
        while (read(turns[0], block, 1) == 1) {
            kill(parent, SIGWINCH);
            SPIN(block[0] % 2 * 0.00001);
            kill(parent, SIGUSR1);
        }
    }
    int epoll = epoll_create1(0);
    double end = seconds_on(CLOCK_MONOTONIC) + PATIENCE;
    for (int turn = 1; turn <= SIGNALS && seconds_on(CLOCK_MONOTONIC) < end; turn++) {
        CHECK(write(turns[1], &turn, 1) == 1);
        CHECK(epoll_pwait(epoll, &event, 1, -1, &open) < 0 && errno == EINTR);
        CHECK(caught == turn);
    }
}

static void check_pattern(int fd) {
    static char got[BLOCK];
    for (ssize_t size, at = 0; (size = read(fd, got, sizeof got)) > 0; at = (at + size) % PATTERN)
        CHECK(memcmp(got, block + at, (size_t)size) == 0);
    exit(0);
}

static pid_t start_reader(const int ends[2]) {
    for (size_t i = 0; i < sizeof block; i++)
        block[i] = (char)(i % PATTERN);
    pid_t reader = fork();
    close(ends[reader == 0]);
    if (!reader)
        check_pattern(ends[0]);
    return reader;
}

// Writes the pattern on from `*at`, in one of three ways. False if that fell short.
static bool write_block(int fd, size_t turn, size_t *at) {
    char *data = block + *at;
    struct iovec parts[] = {{data, 1000}, {data, 0}, {data + 1000, BLOCK - 1000}};
    ssize_t wrote = turn % 3 == 0 ? write(fd, data, BLOCK) : -1;
    if (turn % 3 == 2)
        wrote = sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 3}, 0);
    if (turn % 3 == 1 || (turn % 3 == 2 && wrote < 0 && errno == ENOTSOCK))
        wrote = writev(fd, parts, 3);
    CHECK(wrote > 0);
    *at = (*at + (size_t)wrote) % PATTERN;
    return wrote == BLOCK;
}

static void write_blocks(const int ends[2]) {
    pid_t reader = start_reader(ends);
    size_t cut = 0;
    size_t turn = 0;
    double end = seconds_on(CLOCK_MONOTONIC) + PATIENCE;
    for (size_t at = 0; turn < 200 && seconds_on(CLOCK_MONOTONIC) < end; turn++) {
        cut += !write_block(ends[1], turn, &at);
        for (size_t spin = 0; spin < turn % 4 * 100000; spin++)
            __asm__ volatile("");
    }
    close(ends[1]);
    CHECK(status_of(reader, 0) == 0);
    // Elsewhere, a sample at the very start of a write may cut it. A program whose output is a file
    // is not watched until a sample has found it in a write.
#ifndef __aarch64__
    bool writes_to_file = lseek(STDOUT_FILENO, 0, SEEK_CUR) >= 0;
    CHECK(cut <= (writes_to_file ? 2 : 0) || prctl(PR_GET_SECCOMP) > 0);
#endif
    CHECK(cut <= 2 + turn / 4);
}

static void large_writes(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    write_blocks(ends);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    write_blocks(ends);
}

// After more calls than a tracer would care to follow, and some work without any.
static void late_writes(void) {
    for (int call = 0; call < 2000; call++)
        getppid();
    FOR_CPU_TIME(0.2)
    for (int spin = 0; spin < 100000000; spin++)
        __asm__ volatile("");
    large_writes();
}

// Under a filter that, like a service manager's, kills for a call that it does not know.
static void filtered_writes(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, 1000, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
    large_writes();
}

static void large_reads(void) {
    int zeros = open("/dev/zero", O_RDONLY);
    int noise = open("/dev/urandom", O_RDONLY);
    FOR_CPU_TIME(0.1)
    CHECK(read(zeros, block, BLOCK) == BLOCK);
    FOR_CPU_TIME(0.1)
    CHECK(read(noise, block, BLOCK) == BLOCK);
    FOR_CPU_TIME(0.05)
    CHECK(getrandom(block, BLOCK, 0) == BLOCK);
}

// Each fork takes longer than a sampling interval, and each child's status reaches its parent.
static void large_forks(void) {
    size_t size = (size_t)256 * BLOCK;
    char *heap = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(heap, size, MADV_NOHUGEPAGE);
    memset(heap, 1, size);
    for (int turn = 0; turn < 10; turn++) {
        pid_t child = fork();
        if (!child)
            _exit(turn % 2 ? raise(SIGTERM) : turn);
        CHECK(status_of(child, 0) == (turn % 2 ? SIGTERM : turn << 8));
    }
}

static void job_control(void) {
    volatile long *progress =
        mmap(NULL, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork_helper();
    if (!child) {
        for (;;)
            ++*progress;
    }
    for (int turn = 0; turn < 20; turn++) {
        for (long before = *progress; *progress == before;)
            usleep(1000);
        kill(child, SIGSTOP);
        CHECK(WIFSTOPPED(status_of(child, WUNTRACED)));
        long frozen = *progress;
        usleep(5000);
        CHECK(*progress == frozen);
        kill(child, SIGCONT);
        CHECK(WIFCONTINUED(status_of(child, WCONTINUED)));
    }
    kill(child, SIGKILL);
    CHECK(status_of(child, 0) == SIGKILL);
}

// Waits for its input to end, once it has said so.
static void long_wait(void) {
    int epoll = epoll_create1(0);
    epoll_ctl(epoll, EPOLL_CTL_ADD, 0, &(struct epoll_event){.events = EPOLLIN});
    CHECK(write(1, "ready\n", 6) == 6);
    CHECK(epoll_wait(epoll, &event, 1, -1) == 1);
}

static _Atomic bool enough;

static void *keep_writing(void *pipe) {
    for (size_t turn = 0, at = 0; !enough; turn++)
        write_block(*(int *)pipe, turn, &at);
    return NULL;
}

static void *keep_waiting(void *unused) {
    static char zeros[BLOCK];
    int epoll = epoll_create1(0);
    int device = open("/dev/zero", O_RDONLY);
    sigset_t set = only(SIGUSR2);
    prctl(PR_SET_TIMERSLACK, 1);
    for (int turn = 0; !enough; turn++) {
        CHECK(sigtimedwait(&set, NULL, &(struct timespec){0, 20000}) < 0 &&
              (errno == EAGAIN || errno == EINTR));
        CHECK(turn % 16 || epoll_wait(epoll, &event, 1, 1) == 0 || errno == EINTR);
        CHECK(turn % 4 || read(device, zeros, BLOCK) > 0);
    }
    return unused;
}

// Makes every kind of call that needs care until its input ends. It puts up with what SIGSTOP and
// SIGCONT could do as well, a true short count or EINTR, and with nothing else.
static void endurance(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    pid_t reader = start_reader(ends);
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, keep_writing, &ends[1]);
    pthread_create(&threads[1], NULL, keep_waiting, NULL);
    CHECK(write(1, "ready\n", 6) == 6);
    CHECK(getchar() == EOF);
    enough = true;
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    close(ends[1]);
    CHECK(status_of(reader, 0) == 0);
}

int main(int argc, char **argv) {
#define CASE(name)                                                                                 \
    {                                                                                              \
        #name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(short_waits),  CASE(ignored_signals), CASE(handled_signals),
                 CASE(large_writes), CASE(large_reads),     CASE(large_forks),
                 CASE(job_control),  CASE(long_wait),       CASE(late_writes),
                 CASE(endurance),    CASE(filtered_writes)};
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            puts("undisturbed");
            return 0;
        }
    }
    return 2;
}
