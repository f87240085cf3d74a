// crowd KIND COUNT: works for a millisecond in each of COUNT threads that are all alive at once,
// processes that are, or executable mappings; for KIND "samples", in one plain loop.
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static int gate[2];

KEEP static void work(void) {
    SPIN(0.001);
}

static void *work_and_wait(void *unused) {
    char byte;
    work();
    return read(gate[0], &byte, 1) < 0 ? unused : nullptr;
}

static void in_threads(long count) {
    pthread_t *threads = calloc((size_t)count, sizeof *threads);
    for (long index = 0; index < count; index++) {
        if (pthread_create(&threads[index], nullptr, work_and_wait, nullptr))
            exit(1);
        work();
    }
    close(gate[1]);
    for (long index = 0; index < count; index++)
        pthread_join(threads[index], nullptr);
    free(threads);
}

static void in_processes(long count) {
    for (long index = 0; index < count; index++) {
        if (fork() == 0) {
            close(gate[1]);
            work_and_wait(nullptr);
            _exit(0);
        }
        work();
    }
    close(gate[1]);
    while (wait(nullptr) > 0) {
    }
}

int main(int argc, char **argv) {
    if (argc != 3 || pipe(gate))
        return 2;
    long count = strtol(argv[2], nullptr, 10);
    int self = open("/proc/self/exe", O_RDONLY);
    if (strcmp(argv[1], "threads") == 0) {
        in_threads(count);
    } else if (strcmp(argv[1], "processes") == 0) {
        in_processes(count);
    } else {
        for (long index = 0; index < count; index++) {
            if (strcmp(argv[1], "mappings") == 0 &&
                mmap(nullptr, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, self, 0) == MAP_FAILED)
                return 1;
            work();
        }
    }
    return 0;
}
