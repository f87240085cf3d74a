// Splits its CPU time 70/20/10 between three functions. Usage: split [SECONDS]
#include <stdlib.h>

#include "work.h"

KEEP static void seventy(double unit) {
    SPIN(7 * unit);
}

KEEP static void twenty(double unit) {
    SPIN(2 * unit);
}

KEEP static void ten(double unit) {
    SPIN(unit);
}

int main(int argc, char **argv) {
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
    for (int round = 0; round < (int)(seconds * 10); round++) {
        seventy(0.01);
        twenty(0.01);
        ten(0.01);
    }
    return 0;
}
