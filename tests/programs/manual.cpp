// Has the functions that the manual's examples name. Usage: manual [SECONDS [sleep]]
#include <cstdlib>
#include <unistd.h>

#include "work.h"

struct Parser {
    static void next();
};

KEEP void Parser::next() {
    for (int turn = 0; turn < 1000000; turn++) {
        void *volatile node = malloc(100);
        free(node);
    }
}

extern "C" KEEP void tally() {
    SPIN(0.02);
}

extern "C" KEEP void seventy() {
    SPIN(0.07);
}

int main(int argc, char **argv) {
    double seconds = argc > 1 ? strtod(argv[1], nullptr) : 0;
    double end = seconds_on(CLOCK_MONOTONIC) + seconds;
    for (int round = 0; round < 3 || seconds_on(CLOCK_MONOTONIC) < end; round++) {
        Parser::next();
        tally();
        seventy();
        usleep(argc > 2 ? 500000 : 0);
    }
    return 0;
}
