// Writes its registers and stack to standard output, from within a function named by -DNAME, at the
// start and for each empty line that it reads. Any other line names a program to exec.
#include "sampled.h"

#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "../work.h"

static Snapshot snapshot;

static KEEP void take_snapshot(void) {
    ucontext_t context;
    getcontext(&context);
#ifdef __x86_64__
    const greg_t *saved = context.uc_mcontext.gregs;
    snapshot = (Snapshot){saved[REG_RIP], saved[REG_RSP], saved[REG_RBP]};
#else
    snapshot =
        (Snapshot){context.uc_mcontext.pc, context.uc_mcontext.sp, context.uc_mcontext.regs[29]};
#endif
    snapshot.size = (uintptr_t)environ - snapshot.sp;
    memcpy(snapshot.stack, (void *)snapshot.sp, snapshot.size);
    (void)fwrite(&snapshot, sizeof snapshot, 1, stdout);
    (void)fflush(stdout);
}

static KEEP void clobber_register(void) {
    __asm__ volatile("" : : : MARKED_REGISTER);
    take_snapshot();
    NO_TAIL_CALL();
}

static KEEP void NAME(int size) {
    register long marked __asm__(MARKED_REGISTER) = MARK;
    __asm__ volatile("" : "+r"(marked) : "r"(__builtin_alloca(size)) : "memory");
    clobber_register();
    __asm__ volatile("" : : "r"(marked));
}

int main(void) {
    char line[512];
    do
        NAME(100);
    while (fgets(line, sizeof line, stdin) && *line == '\n');
    *strchrnul(line, '\n') = 0;
    return feof(stdin) ? 0 : execl(line, line, NULL);
}
