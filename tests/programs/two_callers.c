// Reaches work at two depths, the greater too deep for a small stack copy. With an argument, two
// callers with frames of one size take turns.
#include "work.h"

KEEP static void near_work(void) {
    SPIN(0.004);
}

KEEP static void far_work(void) {
    SPIN(0.004);
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is the point
KEEP static void descend(int depth, int goal) {
    volatile char padding[1000];
    padding[0] = 0;
    if (depth < goal)
        descend(depth + 1, goal);
    else if (goal < 10)
        near_work();
    else
        far_work();
    padding[1] = padding[0];
}

#define CALLER(name)                                                                               \
    KEEP static void name(int goal) {                                                              \
        descend(0, goal);                                                                          \
        NO_TAIL_CALL();                                                                            \
    }
CALLER(one_caller)
CALLER(other_caller)

int main(int argc, char **argv) {
    (void)argv;
    for (volatile int turn = 0; turn < 200; turn++) {
        void (*volatile caller)(int) = argc > 1 && turn % 2 ? other_caller : one_caller;
        caller(turn < 100 ? 8 : 18);
    }
    return 0;
}
