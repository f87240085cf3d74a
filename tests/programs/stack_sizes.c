// Spins below one frame of each size that is given in KiB, whose pages are all in use.
#include <stdlib.h>
#include <string.h>

#include "work.h"

KEEP static void spin(char *buffer) {
    __asm__ volatile("" : : "r"(buffer) : "memory");
    SPIN(0.3);
}

KEEP static void hold(size_t size) {
    spin(memset(__builtin_alloca(size), 1, size));
    NO_TAIL_CALL();
}

int main(int argc, char **argv) {
    for (int index = 1; index < argc; index++)
        hold(strtoul(argv[index], NULL, 10) * 1024);
    return 0;
}
