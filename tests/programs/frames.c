// Every shape of frame, each run once, for single-stepping. It raises SIGTRAP when it is ready.
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "work.h"

static volatile int sink;

KEEP static void use(void *memory) {
    sink += memory != NULL;
}

KEEP static int leaf(int value) {
    return value * 3;
}

KEEP static int many_registers(int a, int b, int c) {
    int d = leaf(a);
    int e = leaf(b + d);
    int f = leaf(c + e);
    return leaf(a + f) + a * b + c * d + e * f;
}

KEEP static int early_return(int value) {
    if (value < 2)
        return value;
    return early_return(value - 1) ^ early_return(value - 2) * value;
}

KEEP static void variable_size(int size) {
    use(alloca(size));
    sink += leaf(size);
}

KEEP static void realigned(int size) {
    _Alignas(64) char aligned[64];
    use(aligned);
    use(alloca(size));
    NO_TAIL_CALL();
}

KEEP static void large(void) {
    char buffer[70000];
    use(buffer);
    NO_TAIL_CALL();
}

KEEP static int tail_call(int value) {
    return many_registers(value, 2, 3);
}

KEEP static int with_table(int value) {
    switch (value) {
    case 0:
        return leaf(1) + 1;
    case 1:
        return tail_call(2) + 2;
    case 2:
        return early_return(3) * 3;
    case 3:
        return leaf(4) - 4;
    case 4:
        return many_registers(1, 2, 3) ^ 5;
    default:
        return 0;
    }
}

static int compare(const void *a, const void *b) {
    return leaf(*(const int *)a) - leaf(*(const int *)b);
}

KEEP static void through_libc(void) {
    int numbers[] = {3, 1, 2};
    char text[32];
    qsort(numbers, 3, sizeof *numbers, compare);
    sink += snprintf(text, sizeof text, "%d %s", numbers[0], sink ? "a" : "b");
    // In the vdso. Reading the clock there starts over at each tick, which a stepper may never
    // beat.
    sink += clock_getres(CLOCK_MONOTONIC, &(struct timespec){0});
}

static void on_inner_signal(int number) {
    variable_size(number);
    NO_TAIL_CALL();
}

static void on_signal(int number, siginfo_t *details, void *context) {
    use(number ? details : context);
    sink += raise(SIGUSR2);
}

int main(void) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO},
              NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_inner_signal}, NULL);
    large(); // so that the stack need not grow under the stepper
    sink += raise(SIGTRAP);
    for (int value = 0; value < 6; value++)
        sink += with_table(value);
    variable_size(100);
    realigned(100);
    large();
    through_libc();
    sink += raise(SIGUSR1);
    return 0;
}
