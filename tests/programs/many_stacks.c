// A thread switches among coroutines whose stacks lie side by side just below its own, in memory
// that has all been touched. Late in its life they go much deeper.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "work.h"

enum { COROUTINES = 16, STACK_SIZE = 512 * 1024, ROUNDS = 40 };

static ucontext_t scheduler, coroutines[COROUTINES];
static int round_number, current;

#define WORKER(name)                                                                               \
    KEEP static void name(void) {                                                                  \
        SPIN(0.001);                                                                               \
    }
WORKER(shallow)
WORKER(deep)

// NOLINTNEXTLINE(misc-no-recursion): the depth is the point
KEEP static void descend(int depth) {
    volatile char padding[1000];
    padding[0] = 0;
    if (depth)
        descend(depth - 1);
    else
        deep();
    padding[1] = padding[0];
}

KEEP static void coroutine(void) {
    for (;; swapcontext(&coroutines[current], &scheduler)) {
        if (round_number < ROUNDS / 2)
            shallow();
        else
            descend(60);
    }
}

KEEP static void *schedule(void *stacks) {
    for (current = 0; current < COROUTINES; current++) {
        getcontext(&coroutines[current]);
        coroutines[current].uc_stack =
            (stack_t){.ss_sp = (char *)stacks + current * STACK_SIZE, .ss_size = STACK_SIZE};
        makecontext(&coroutines[current], coroutine, 0);
    }
    for (round_number = 0; round_number < ROUNDS; round_number++) {
        for (current = 0; current < COROUTINES; current++)
            swapcontext(&scheduler, &coroutines[current]);
    }
    return NULL;
}

int main(void) {
    char *stacks = mmap(NULL, (COROUTINES + 1) * STACK_SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stacks + COROUTINES * STACK_SIZE, STACK_SIZE);
    pthread_t thread;
    pthread_create(&thread, &attributes, schedule, stacks);
    return pthread_join(thread, NULL);
}
