// Threads that come and go in awkward ways. It says "ready" when a profiler may attach.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "work.h"

static char **arguments;

static pthread_t start(void *(*function)(void *)) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 * 1024L);
    pthread_t thread;
    if (pthread_create(&thread, &small, function, NULL) != 0)
        abort();
    return thread;
}

static void say_ready(void) {
    puts("ready");
    (void)fflush(stdout);
}

KEEP static void *parked(void *unused) {
    pause();
    NO_TAIL_CALL();
    return unused;
}

KEEP static void *passing(void *unused) {
    SPIN(0.01);
    return unused;
}

KEEP static void *lasting(void *unused) {
    say_ready();
    for (;;)
        SPIN(1);
    return unused;
}

KEEP static void *replacing(void *unused) {
    SPIN(0.1);
    execv(arguments[2], arguments + 2);
    return unused;
}

// The library is unloaded again, so the next one gets its address.
static inline __attribute__((always_inline)) void use_library(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    void (*enter)(void) = (void (*)(void))dlsym(library, "enter");
    printf("%p\n", (void *)enter);
    enter();
    dlclose(library);
}

KEEP static void use_first(void) {
    use_library(arguments[2]);
    NO_TAIL_CALL();
}

KEEP static void use_other(void) {
    use_library(arguments[3]);
    NO_TAIL_CALL();
}

int main(int argc, char **argv) {
    arguments = argv;
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "orphan")) {
        start(lasting);
        pthread_exit(NULL);
    } else if (!strcmp(mode, "exec")) {
        start(parked);
        start(replacing);
        parked(NULL);
    } else if (!strcmp(mode, "churn")) {
        for (int count = 0; count < 2000; count++)
            start(parked);
        start(lasting);
        for (;;)
            pthread_join(start(passing), NULL);
    } else if (!strcmp(mode, "still")) {
        for (int count = 0; count < 3; count++)
            start(parked);
        pthread_join(start(lasting), NULL);
    } else if (!strcmp(mode, "swap")) {
        for (int turn = 0; turn < 8; turn++) {
            use_first();
            use_other();
        }
    }
    return 0;
}
