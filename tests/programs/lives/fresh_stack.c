// Spins with its stack pointer on a page that was never touched.

#include "work.h"

KEEP static void on_fresh_page(void) {
    char room[256 << 10];
    for (long turn = 0; turn < 400000000; turn++)
        __asm__ volatile("" : : "r"(room));
}

int main(void) {
    on_fresh_page();
    return 0;
}
