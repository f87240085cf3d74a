// Prints its own registers and stack, and what backtrace() finds, then waits for its input
// to end. For x86-64. Usage: raw_stack [DEPTH]
#include <execinfo.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

#include "work.h"

KEEP static void inner(const char *top) {
    static const int perf_order[] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
                                     REG_RBP, REG_RSP, REG_RIP, REG_R8,  REG_R9,  REG_R10,
                                     REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    static ucontext_t context;
    static void *frames[4096];
    getcontext(&context);
    for (size_t index = 0; index < sizeof perf_order / sizeof *perf_order; index++)
        printf("%llx ", context.uc_mcontext.gregs[perf_order[index]]);
    putchar('\n');
    for (const char *at = (const char *)context.uc_mcontext.gregs[REG_RSP]; at < top; at++)
        printf("%02x", (unsigned char)*at);
    putchar('\n');
    for (int index = 1, count = backtrace(frames, 4096); index < count; index++)
        printf("%p ", frames[index]);
    putchar('\n');
    fflush(stdout);
    while (getchar() != EOF)
        continue;
}

KEEP static void outer(const char *top, long depth) {
    if (depth > 1)
        outer(top, depth - 1);
    else
        inner(top);
    NO_TAIL_CALL();
}

int main(int argc, char **argv) {
    outer((const char *)argv, argc > 1 ? strtol(argv[1], NULL, 10) : 1);
    NO_TAIL_CALL();
    return 0;
}
