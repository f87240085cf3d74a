// Ways to leave frames other than by returning, through frames of both sp and fp. It includes no
// header of the C++ library, whose 32-bit ones may be missing.
#pragma once

#include <alloca.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "work.h"

static volatile int sink;
static bool traps_in_cleanup;
static jmp_buf landing;

// Leaves return addresses in its frame, for a false rule to find.
KEEP static void call_in_frame(void (*function)(), size_t count) {
    void **room = (void **)alloca(count * sizeof *room);
    for (size_t index = 0; index < count; index++)
        room[index] = __builtin_return_address(0);
    function();
    __asm__ volatile("" : : "r"(room) : "memory");
}

KEEP static void long_jump() {
    longjmp(landing, 1);
}

#ifdef __GLIBC__
KEEP static void throw_number() {
    throw 1;
}

struct Cleanup {
    ~Cleanup() {
        sink += traps_in_cleanup ? raise(SIGTRAP) : 0;
    }
};

KEEP static void clean_up() {
    Cleanup cleanup;
    call_in_frame(throw_number, 8);
}

KEEP static void rethrow() {
    try {
        clean_up();
    } catch (int) {
        throw;
    }
}

KEEP static void catch_number(void (*thrower)()) {
    try {
        thrower();
    } catch (int number) {
        sink += number;
    }
}

static ucontext_t own_context, coroutine_context;

KEEP static void set_context() {
    sink += setcontext(&own_context);
}

KEEP static void yield() {
    sink += swapcontext(&coroutine_context, &own_context);
}

KEEP static void coroutine() {
    call_in_frame(yield, 8);
    call_in_frame(set_context, 8);
    NO_TAIL_CALL();
}

KEEP static void do_nothing() {
}

KEEP static void resume() {
    sink += swapcontext(&own_context, &coroutine_context);
}

KEEP static void run_coroutine() {
    enum { SIZE = 1 << 16 };
    static char stack[2 * SIZE]; // the stepper reads on past its top
    getcontext(&coroutine_context);
    coroutine_context.uc_stack = {stack, 0, SIZE};
    makecontext(&coroutine_context, coroutine, 0);
    call_in_frame(resume, 8);
    call_in_frame(resume, 8);
    coroutine_context.uc_link = &own_context;
    makecontext(&coroutine_context, do_nothing, 0);
    call_in_frame(resume, 8);
    NO_TAIL_CALL();
}

#endif

KEEP static void fork_in_place() {
    if (vfork() == 0) // NOLINT(clang-analyzer-security.insecureAPI.vfork): it is the subject
        _exit(0);
}

KEEP static void jump(const char *how) {
    if (setjmp(landing))
        return;
    if (strcmp(how, "longjmp") == 0)
        call_in_frame(long_jump, 8);
#ifdef __GLIBC__
    if (strcmp(how, "throw") == 0)
        catch_number(rethrow);
    if (strcmp(how, "resume") == 0)
        catch_number(clean_up);
    if (strcmp(how, "contexts") == 0)
        run_coroutine();
#endif
    if (strcmp(how, "vfork") == 0)
        call_in_frame(fork_in_place, 8);
}
