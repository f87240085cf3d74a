// Usage: racing PLUGIN... Threads fill the shared rule cache at the same time, for TSan to watch.
#include <dlfcn.h>
#include <pthread.h>

#include "oracle.h"

enum { THREADS = 6 };

static void *call_plugin(void *function) {
    for (int turn = 0; turn < 300; turn++)
        ((void (*)(void (*)(void)))function)(check_backtrace);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++) {
        void *library = dlopen(argv[1 + index % (argc - 1)], RTLD_NOW);
        pthread_create(&threads[index], NULL, call_plugin, dlsym(library, "plugin_call"));
    }
    for (int index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
    return 0;
}
