// Spins with its argument copied all over its stack.
#include <stdio.h>

#include "work.h"

int main(int argc, char **argv) {
    char copies[64][64];
    for (int index = 0; index < 64; index++)
        snprintf(copies[index], sizeof copies[index], "%s", argv[argc - 1]);
    __asm__ volatile("" : : "r"(copies) : "memory");
    SPIN(0.2);
    return 0;
}
