// A library with one function that spins, named by -DNAME.
#include "work.h"

void NAME(double seconds);

KEEP void NAME(double seconds) {
    SPIN(seconds);
}

void (*const entry)(double) = NAME;
