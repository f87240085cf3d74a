// A hot loop two inlined calls deep, beside functions that linkers and compilers treat specially.
#include <stdio.h>
#include <stdlib.h>

#include "inlined.h"

// --gc-sections leaves its debug data at address 0, long enough to overlap the real code.
void unused(void);
void unused(void) {
    middle(1);
    __asm__ volatile(".skip 20000");
    counter++;
}

KEEP void outer(long turns);
KEEP void outer(long turns) {
    middle(turns);
    counter--;
}

static __attribute__((cold)) KEEP void complain(void) {
    fputs("", stderr);
}

static KEEP void unlikely(long turns) {
    if (__builtin_expect(turns > 0, 0)) {
        complain();
        middle(turns);
    }
    counter--;
}

static __attribute__((noinline)) long twin_one(long value) {
    return value * value / 7;
}

static __attribute__((noinline)) long twin_two(long value) {
    return value * value / 7;
}

int main(int argc, char **argv) {
    double until = argc > 1 ? strtod(argv[1], NULL) : 0;
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < until) {
        outer(100000);
        unlikely(100000);
    }
    return twin_one(argc) != twin_two(counter * 0 + argc);
}
