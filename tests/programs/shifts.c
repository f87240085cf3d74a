// A thread "busy" that computes in `first` and then in `second`, beside a thread "idle" that
// sleeps. Usage: shifts FIRST_SECONDS SECOND_SECONDS
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "work.h"

KEEP static void first(double seconds) {
    SPIN(seconds);
}

KEEP static void second(double seconds) {
    SPIN(seconds);
}

KEEP static void *work(void *arguments) {
    char **argv = arguments;
    pthread_setname_np(pthread_self(), "busy");
    first(strtod(argv[1], NULL));
    second(strtod(argv[2], NULL));
    return arguments;
}

KEEP static void *doze(void *nothing) {
    pthread_setname_np(pthread_self(), "idle");
    pause();
    return nothing;
}

int main(int argc, char **argv) {
    pthread_t busy, idle;
    puts("shifts has started");
    fflush(stdout);
    if (argc != 3 || pthread_create(&idle, NULL, doze, NULL) ||
        pthread_create(&busy, NULL, work, argv))
        return 1;
    return pthread_join(busy, NULL);
}
