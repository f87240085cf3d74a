// Takes an exact number of page faults in one function, spread over time. Usage: fault_slowly COUNT
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

KEEP static void touch_page(volatile char *page) {
    *page = 1;
}

int main(int argc, char **argv) {
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 1; left > 0; left--) {
        touch_page(mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        usleep(1000);
    }
    return 0;
}
