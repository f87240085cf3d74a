// A tiny x86-64 JIT that puts two functions at one address in turn, and tells of them in a perf
// map or, with the argument "dump", in a jitdump. It prints the file's path. With "stale" it
// dates its map an hour back, as if an earlier process had left it. With "fork" a child runs the
// jitdump's first function, while its parent goes on to the second.
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

// push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret
static const uint8_t loop[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};

static void put_head(FILE *dump, uint32_t kind, size_t size) {
    uint64_t now = (uint64_t)(seconds_on(CLOCK_MONOTONIC) * 1e9);
    fwrite((uint64_t[]){kind | (16 + size) << 32, now}, 8, 2, dump);
}

static void put_function(FILE *dump, uint64_t address, const char *name, uint64_t line) {
    put_head(dump, 2, 32 + sizeof "script.toy");
    fwrite((uint64_t[]){address, 1, address, line}, 8, 4, dump);
    fwrite("script.toy", sizeof "script.toy", 1, dump);
    put_head(dump, 0, 40 + strlen(name) + 1 + sizeof loop);
    fwrite((uint64_t[]){(uint64_t)getpid(), address, address, sizeof loop, line}, 8, 5, dump);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(loop, sizeof loop, 1, dump);
}

// It seldom reads the CPU clock: the kernel switches threads there, which draws ptrace's samples.
static KEEP void enter(void *code, double seconds) {
    double until = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
    while ((seconds = until - seconds_on(CLOCK_THREAD_CPUTIME_ID)) > 0) {
        for (double end = seconds_on(CLOCK_MONOTONIC) + seconds; seconds_on(CLOCK_MONOTONIC) < end;)
            ((void (*)(long))code)(1000000);
    }
}

int main(int argc, char **argv) {
    int forks = argc > 1 && strcmp(argv[1], "fork") == 0;
    int is_dump = forks || (argc > 1 && strcmp(argv[1], "dump") == 0);
    char path[64];
    snprintf(path, sizeof path, is_dump ? "/tmp/jit-%d.dump" : "/tmp/perf-%d.map", getpid());
    FILE *file = fopen(path, "w+");
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!file || code == MAP_FAILED)
        return 1;
    puts(path);
    if (is_dump) {
        fwrite((uint32_t[10]){0x4A695444, 1, 40, 62, 0, (uint32_t)getpid()}, 4, 10, file);
        if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) == MAP_FAILED)
            return 1;
    }
    for (int turn = 0; turn < 2; turn++) {
        const char *name = turn ? "second one" : "first one";
        memcpy(code, loop, sizeof loop);
        if (is_dump)
            put_function(file, (uintptr_t)code, name, turn ? 22 : 11);
        else
            fprintf(file, "%p %zx %s\r\n", code, sizeof loop, name);
        fflush(file);
        struct timespec earlier = {time(NULL) - 3600, 0};
        if (argc > 1 && strcmp(argv[1], "stale") == 0)
            futimens(fileno(file), (struct timespec[]){earlier, earlier});
        if (!forks) {
            enter(code, turn ? 0.1 : 0.3);
        } else if (!turn && fflush(stdout) == 0 && fork() == 0) {
            enter(code, 0.3);
            _exit(0);
        }
    }
    wait(NULL);
    return 0;
}
