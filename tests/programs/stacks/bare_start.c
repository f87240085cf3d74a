// A program without libc, whose entry point is an ordinary function with a caller in its CFI.
#include <sys/syscall.h>

#include "work.h"

KEEP static void spin(void) {
    for (long turn = 0; turn < 400000000; turn++)
        __asm__ volatile("");
}

void _start(void);

void _start(void) {
    spin();
#ifdef __x86_64__
    __asm__ volatile("syscall" : : "a"(SYS_exit), "D"(0));
#else
    __asm__ volatile("mov x0, #0; mov x8, %0; svc #0" : : "i"(SYS_exit));
#endif
}
