// Work in a leaf, whose return address never leaves the link register on aarch64, under callers
// that sign theirs; with an argument, in library calls.
// It fails if the CPU does not really sign.
#include <stdint.h>
#include <stdlib.h>

#include "work.h"

static const char *argument;

KEEP static void call_library(void) {
    for (int turn = 0; turn < 100; turn++)
        __asm__ volatile("" : : "r"(strtol(argument, NULL, 10)));
}

KEEP static void leaf(void) {
    for (int turn = 0; turn < 300000; turn++)
        __asm__ volatile("");
}

KEEP static void inner(void) {
    for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 1;
         seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;)
        (argument ? call_library : leaf)();
}

KEEP static void outer(void) {
    inner();
    NO_TAIL_CALL();
}

int main(int argc, char **argv) {
    argument = argc > 1 ? argv[1] : NULL;
    outer();
    uintptr_t signatures = 0;
#ifdef __aarch64__
    for (uintptr_t salt = 0; salt < 16; salt++) {
        register uintptr_t pointer __asm__("x17") = (uintptr_t)outer;
        register uintptr_t modifier __asm__("x16") = salt;
        __asm__("hint 8" : "+r"(pointer) : "r"(modifier)); // pacia1716
        signatures |= pointer ^ (uintptr_t)outer;
    }
#endif
    return !signatures;
}
