// Waits for an interrupt, works a while longer, and exits with the number that it received.
#include <signal.h>
#include <stdio.h>

#include "work.h"

static volatile sig_atomic_t interrupts;

static void count(int number) {
    interrupts += number == SIGINT;
}

int main(void) {
    signal(SIGINT, count);
    puts("ready");
    fflush(stdout);
    while (!interrupts)
        continue;
    SPIN(0.3);
    return interrupts;
}
