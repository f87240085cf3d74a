// GCC inlines the test at the head of `work`, and calls the rest as work.part.0.
#include <stdio.h>

#include "work.h"

static volatile int is_wanted = 1;

static void work(double seconds) {
    if (__builtin_expect(!is_wanted, 1))
        return;
    SPIN(seconds);
    printf("%f\n", seconds);
}

KEEP static void descend(int depth) {
    if (depth)
        descend(depth - 1);
    else
        SPIN(0.05);
    NO_TAIL_CALL();
}

int main(int argc, char **argv) {
    (void)argv;
    work(0.02 * argc);
    work(0.03 * argc);
    work(0.04 * argc);
    descend(1);
    return 0;
}
