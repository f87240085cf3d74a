// Runs the routine of assembly.S that the argument names, or another way to leave the usual stack.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "work.h"

typedef void Loop(long turns);
typedef void Switch(void (*function)(void), void *top);

Loop cfa_in_memory, cfa_in_red_zone, bare_leaf, bare_with_pushes, bare_with_scratch_rbp,
    bare_without_exit, wrong_cfi;
Switch call_on_stack, jump_to_stack, raw_clone;

enum { STACK_SIZE = 1 << 16, TURNS = 1000000 };

#define REPEAT(statement)                                                                          \
    for (double until = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.1;                                 \
         seconds_on(CLOCK_THREAD_CPUTIME_ID) < until;)                                             \
    statement

KEEP static void repeat(Loop *loop) {
    REPEAT(loop(TURNS));
}

KEEP static void repeat_without_exit(void) {
    REPEAT(bare_without_exit(TURNS));
}

KEEP static void repeat_in_red_zone(void) {
    REPEAT(cfa_in_red_zone(TURNS));
}

KEEP static void spin(void) {
    SPIN(0.1);
}

KEEP static void fiber(void) {
    spin();
    NO_TAIL_CALL();
}

KEEP static void other_fiber(void) {
    spin();
    NO_TAIL_CALL();
}

KEEP static void last_fiber(void) {
    spin();
    _exit(0);
}

KEEP static void smash_and_spin(void) {
    memset((void **)__builtin_frame_address(0) + 1, 0xa5, sizeof(void *));
    last_fiber();
    NO_TAIL_CALL();
}

KEEP static void *smashed_thread(void *argument) {
    smash_and_spin();
    return argument;
}

// Full of addresses that look like return addresses.
KEEP static void **junk_stack(void) {
    void **stack = aligned_alloc(16, STACK_SIZE);
    for (size_t index = 0; index < STACK_SIZE / sizeof *stack; index++)
        stack[index] = __builtin_return_address(0);
    return stack;
}

KEEP static void run_context(void (*entry)(void)) {
    ucontext_t back;
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = junk_stack(), .ss_size = STACK_SIZE};
    context.uc_link = &back;
    makecontext(&context, entry, 0);
    swapcontext(&back, &context);
}

// As a JIT would, with and without a frame.
KEEP static void run_generated(const char *code, size_t size) {
    void *memory =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    repeat((Loop *)memcpy(memory, code, size));
    NO_TAIL_CALL();
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        Loop *loop;
    } loops[] = {{"cfa_in_memory", cfa_in_memory},
                 {"bare_leaf", bare_leaf},
                 {"bare_with_pushes", bare_with_pushes},
                 {"bare_with_scratch_rbp", bare_with_scratch_rbp},
                 {"wrong_cfi", wrong_cfi}};
    const char *name = arguments[count - 1];
    for (size_t index = 0; index < sizeof loops / sizeof *loops; index++) {
        if (strcmp(name, loops[index].name) == 0)
            repeat(loops[index].loop);
    }
    void **middle = junk_stack() + STACK_SIZE / sizeof *middle / 2;
    if (strcmp(name, "bare_without_exit") == 0)
        repeat_without_exit();
    if (strcmp(name, "cfa_in_red_zone") == 0)
        repeat_in_red_zone();
    if (strcmp(name, "call_on_stack") == 0)
        call_on_stack(fiber, middle);
    if (strcmp(name, "makecontext") == 0) {
        run_context(fiber);
        run_context(other_fiber);
    }
    if (strcmp(name, "jump_to_stack") == 0) {
        middle[-1] = NULL;
        jump_to_stack(last_fiber, middle - 1);
    }
    if (strcmp(name, "jump_to_junk") == 0)
        jump_to_stack(last_fiber, middle - 1);
    if (strcmp(name, "jump_to_pattern") == 0)
        jump_to_stack(last_fiber, (void **)memset(middle - 1, 0xa5, STACK_SIZE / 2));
    if (strcmp(name, "smashed_thread") == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, smashed_thread, NULL);
        pthread_join(thread, NULL);
    }
    if (strcmp(name, "raw_clone") == 0) {
        raw_clone(last_fiber, middle);
        pause();
    }
    if (strcmp(name, "generated_leaf") == 0)
        run_generated("\x48\xff\xcf\x75\xfb\xc3", 6);
    if (strcmp(name, "generated_frame") == 0)
        run_generated("\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\xc9\xc3", 11);
    return 0;
}
