// Calls a trivial function of libc in a loop, so that much of the time goes to its PLT stub.
#include <pthread.h>

#include "work.h"

KEEP static void call_library(void) {
    for (double until = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.15;
         seconds_on(CLOCK_THREAD_CPUTIME_ID) < until;)
        for (int turn = 0; turn < 10000; turn++)
            pthread_getconcurrency();
}

int main(void) {
    call_library();
    return 0;
}
