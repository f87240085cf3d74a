// Something for every view: a main thread with two acts, and a thread that works and then sleeps.
// Usage: acts [SECONDS_OF_FIRST_ACT]
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "work.h"

KEEP static void shared(double seconds) {
    SPIN(seconds);
}

static inline __attribute__((always_inline)) void folded_in(double seconds) {
    SPIN(seconds);
}

KEEP static void first_act(double seconds) {
    SPIN(seconds); // the guilty line
    shared(0.06);
    NO_TAIL_CALL();
}

KEEP static void second_act(int depth) {
    if (depth)
        second_act(depth - 1);
    shared(0.01);
    folded_in(0.02);
}

KEEP static void nap(void) {
    usleep(300000);
    NO_TAIL_CALL();
}

KEEP static void *aside(void *unused) {
    pthread_setname_np(pthread_self(), "stagehand");
    shared(0.1);
    nap();
    return unused;
}

int main(int argc, char **argv) {
    pthread_t thread;
    pthread_create(&thread, NULL, aside, NULL);
    first_act(argc > 1 ? strtod(argv[1], NULL) : 0.3);
    second_act(4);
    return pthread_join(thread, NULL);
}
