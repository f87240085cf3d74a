// Spends its time on known lines, some of them inlined. Usage: annotated SECONDS
#include <stdlib.h>

#include "work.h"

static inline __attribute__((always_inline)) void folded_in(double seconds) {
    SPIN(seconds); // inlined line
}

KEEP static void called(double seconds) {
    SPIN(seconds);
}

KEEP static void hot(double unit) {
    SPIN(5 * unit);      // own line
    folded_in(3 * unit); // inlining line
    called(2 * unit);    // calling line
    NO_TAIL_CALL();
}

int main(int argc, char **argv) {
    hot(argc > 1 ? strtod(argv[1], NULL) / 10 : 0.1);
    return 0;
}
