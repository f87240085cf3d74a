// Usage: stepped HOW. Unwinds from the trap that x86-64 raises after each instruction, through one
// of jumps.h's ways to leave frames, or through loading and unloading the library at HOW.
#include <dlfcn.h>
#include <signal.h>

#include "../jumps.h"
#include "oracle.h"

static Stack outer;
static long steps;
static long cut;

static bool is_in(const void *address, const char *library) {
    Dl_info found;
    return dladdr(address, &found) && strstr(found.dli_fname, library);
}

static void on_step(int, siginfo_t *, void *context) {
    Stack stack;
    stack.count = spoor_backtrace_context(context, stack.frames, ROOM);
    steps++;
    if (ends_with(&stack, &outer))
        return;
    // A cut stack ends in the function that has given up its caller.
    cut++;
    EXPECT(stack.count == 1 || is_in(stack.frames[stack.count - 1], "libgcc_s"));
}

#define SET_TRAP_FLAG(operation) __asm__ volatile("pushf; " operation ", (%rsp); popf")

static KEEP void work(const char *how) {
    if (*how == '/')
        dlclose(dlopen(how, RTLD_LAZY));
    else
        jump(how);
    NO_TAIL_CALL();
}

// The frame pointer keeps the CFI true while the flags are on the stack.
static KEEP void step_through(const char *how) {
    __asm__ volatile("" : : "r"(alloca(strlen(how))) : "memory");
    outer.count = spoor_backtrace(outer.frames, ROOM);
    SET_TRAP_FLAG("orl $0x100");
    work(how);
    SET_TRAP_FLAG("andl $~0x100");
}

int main(int, char **argv) {
    struct sigaction action = {};
    action.sa_sigaction = on_step;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGTRAP, &action, nullptr);
    work(argv[1]);
    step_through(argv[1]);
    printf("%ld %ld\n", cut, steps);
    return 0;
}
