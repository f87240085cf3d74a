// Work on stacks that one copy from the stack pointer does not hold, between spells of plain work.
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "work.h"

enum { SPARE_STACK = 256 * 1024 };

KEEP static void spin(void) {
    SPIN(0.01);
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is the point
KEEP static void descend(int depth) {
    volatile char padding[64];
    padding[0] = 0;
    if (depth)
        descend(depth - 1);
    else
        spin();
    padding[1] = padding[0];
}

KEEP static void hold_buffer(void) {
    volatile char untouched[500 * 1000];
    untouched[0] = 0;
    spin();
    untouched[1] = untouched[0];
}

KEEP static void handler(int signal) {
    (void)signal;
    spin();
    NO_TAIL_CALL();
}

KEEP static void interrupted(void) {
    (void)raise(SIGUSR1);
    NO_TAIL_CALL();
}

// Calls `function` on another stack, with unwind data that leads back.
void trampoline(void (*function)(void), void *top);
__asm__(".text\n.type trampoline, %function\ntrampoline:\n.cfi_startproc\n"
#if defined(__x86_64__)
        "push %rbx\n.cfi_def_cfa_offset 16\n.cfi_offset rbx, -16\n"
        "mov %rsp, %rbx\n.cfi_def_cfa_register rbx\nmov %rsi, %rsp\ncall *%rdi\n"
        "mov %rbx, %rsp\n.cfi_def_cfa_register rsp\npop %rbx\n.cfi_def_cfa_offset 8\nret\n"
#elif defined(__i386__)
        "push %ebx\n.cfi_def_cfa_offset 8\n.cfi_offset ebx, -8\n"
        "mov %esp, %ebx\n.cfi_def_cfa_register ebx\nmov 12(%ebx), %esp\ncall *8(%ebx)\n"
        "mov %ebx, %esp\n.cfi_def_cfa_register esp\npop %ebx\n.cfi_def_cfa_offset 4\nret\n"
#else
        "stp x19, x30, [sp, -16]!\n.cfi_def_cfa_offset 16\n.cfi_offset 19, -16\n"
        ".cfi_offset 30, -8\nmov x19, sp\n.cfi_def_cfa_register 19\nmov sp, x1\nblr x0\n"
        "mov sp, x19\n.cfi_def_cfa_register sp\nldp x19, x30, [sp], 16\n.cfi_restore 19\n"
        ".cfi_restore 30\n.cfi_def_cfa_offset 0\nret\n"
#endif
        ".cfi_endproc\n.size trampoline, . - trampoline\n");

// With an argument, the signal handler runs on the ordinary stack and nothing else is done.
int main(int argc, char **argv) {
    (void)argv;
    static _Alignas(16) char spare[SPARE_STACK];
    sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, NULL);
    sigaction(SIGUSR1,
              &(struct sigaction){.sa_handler = handler, .sa_flags = argc > 1 ? 0 : SA_ONSTACK},
              NULL);
    for (int turn = 0; turn < 15; turn++) {
        spin();
        interrupted();
        if (argc > 1)
            continue;
        descend(3000);
        hold_buffer();
        trampoline(spin, spare + sizeof spare);
    }
    return 0;
}
