// Usage: paths CASE [PLUGIN...]. Reaches check_backtrace along one kind of call path.
#include <alloca.h>
#include <cerrno>
#include <csignal>
#include <dlfcn.h>
#include <functional>
#include <link.h>
#include <map>
#include <stdexcept>
#include <string>
#include <sys/mman.h>
#include <thread>
#include <ucontext.h>

#include "oracle.h"

#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static char **plugins;

static KEEP void descend(int depth, void (*then)()) {
    char room[300];
    USE(room);
    depth ? descend(depth - 1, then) : then();
    USE(room);
}

static void callbacks() {
    int numbers[] = {3, 1, 2, 5, 4};
    qsort(numbers, 5, sizeof(int), [](const void *, const void *) { return check_backtrace(), 0; });
    dl_iterate_phdr([](dl_phdr_info *, size_t, void *) { return check_backtrace(), 1; }, nullptr);
    descend(200, check_backtrace);
}

static KEEP void huge_frame() {
    char room[1 << 20];
    USE(room);
    check_backtrace();
    USE(room);
}

// Realigning a frame of varying size makes gcc describe it by expressions.
static KEEP void realigned_frame(int size) {
    alignas(256) char aligned[256];
    void *varying = alloca(size);
    USE(aligned);
    USE(varying);
    huge_frame();
    USE(aligned);
}

// As the loader's lazy binding does, keeps its frame in a register that compact rules lack.
extern "C" void framed_by_other_register(void (*callback)());
#ifdef __x86_64__
__asm__(".text; framed_by_other_register: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16;"
        ".cfi_offset rbx, -16; mov %rsp, %rbx; .cfi_def_cfa_register rbx; sub $64, %rsp;"
        "call *%rdi; mov %rbx, %rsp; pop %rbx; .cfi_def_cfa rsp, 8; ret; .cfi_endproc");
#else
__asm__(".text; framed_by_other_register: .cfi_startproc; stp x19, x30, [sp, -16]!;"
        ".cfi_def_cfa_offset 16; .cfi_offset 19, -16; .cfi_offset 30, -8; mov x19, sp;"
        ".cfi_def_cfa_register 19; sub sp, sp, 64; blr x0; mov sp, x19; ldp x19, x30, [sp], 16;"
        "ret; .cfi_endproc");
#endif

static void odd_frames() {
    framed_by_other_register([] { framed_by_other_register([] { realigned_frame(100); }); });
}

static void on_signal(int number, siginfo_t *, void *context) {
    check_backtrace();
    Stack whole;
    Stack interrupted;
    whole.count = spoor_backtrace(whole.frames, ROOM);
    interrupted.count = spoor_backtrace_context(context, interrupted.frames, ROOM);
    EXPECT(interrupted.count == whole.count - 2); // the handler and the trampoline
    EXPECT(!memcmp(interrupted.frames, whole.frames + 2, interrupted.count * sizeof(void *)));
    if (number == SIGUSR1)
        raise(SIGUSR2);
}

static void signals() {
    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGUSR1, &action, nullptr);
    sigaction(SIGUSR2, &action, nullptr);
    descend(20, [] { framed_by_other_register([] { raise(SIGUSR1); }); });
}

static void alternate_stack() {
    stack_t stack = {malloc(1 << 18), 0, 1 << 18};
    EXPECT(sigaltstack(&stack, nullptr) == 0);
    signals();
}

static void threads() {
    for (auto *work : {callbacks, odd_frames, signals, alternate_stack})
        std::thread(work).join();
}

static void exceptions() {
    struct Guard {
        ~Guard() {
            check_backtrace();
        }
    };
    std::function<void()> thrower = [] {
        Guard guard;
        throw std::runtime_error("thrown");
    };
    try {
        thrower();
    } catch (const std::exception &) {
        check_backtrace();
    }
}

// The oracles run off the end of such a stack, so the count is known from its making.
static void count_coroutine_frames() {
    void *frames[ROOM];
    EXPECT(spoor_backtrace(frames, ROOM) == 104);
}

static void run_coroutine() {
    for (int turn = 0; turn < 2; turn++)
        descend(100, count_coroutine_frames);
    NO_TAIL_CALL();
}

static void coroutine() {
    ucontext_t outer;
    ucontext_t inner;
    getcontext(&inner);
    inner.uc_stack = {malloc(1 << 18), 0, 1 << 18};
    inner.uc_link = &outer;
    makecontext(&inner, run_coroutine, 0);
    swapcontext(&outer, &inner);
    check_backtrace();
}

static KEEP void check_limits() {
    Stack all;
    Stack part = {};
    errno = EDOM;
    all.count = spoor_backtrace(all.frames, ROOM);
    EXPECT(errno == EDOM && all.count > 40);
    EXPECT(spoor_backtrace(nullptr, 0) == 0 && spoor_backtrace(nullptr, -1) == 0);
    EXPECT(spoor_backtrace(part.frames, 3) == 3 && part.frames[2] == all.frames[2]);
    EXPECT(!part.frames[3]);
    for (int skip = 1; skip <= all.count; skip++) {
        EXPECT(spoor_backtrace_skip(part.frames, ROOM, skip) == all.count - skip);
        EXPECT(!memcmp(part.frames, all.frames + skip, (all.count - skip) * sizeof(void *)));
    }
    EXPECT(spoor_backtrace_skip(part.frames, ROOM, 0x7fffffff) == 0);
}

// Each library takes the address of the one before. The oracles keep stale rules, so the frames
// beyond the library are compared with a walk that does not pass through it.
static void reloading() {
    static Stack inside;
    Stack outside;
    outside.count = spoor_backtrace(outside.frames, ROOM);
    void *first = nullptr;
    for (char **path = plugins; *path; path++) {
        void *library = dlopen(*path, RTLD_NOW);
        auto *call = (void (*)(void (*)()))dlsym(library, "plugin_call");
        first = first ? first : (void *)call;
        printf("%s\n", first == (void *)call ? "same address" : "elsewhere");
        for (int turn = 0; turn < 3; turn++) {
            call([] { inside.count = spoor_backtrace(inside.frames, ROOM); });
            EXPECT(inside.count == outside.count + 2);
            EXPECT(!memcmp(inside.frames + 3, outside.frames + 1,
                           (outside.count - 1) * sizeof(void *)));
        }
        dlclose(library);
    }
}

int main(int, char **argv) {
    const std::map<std::string, void (*)()> cases = {
        {"callbacks", callbacks}, {"odd_frames", odd_frames},
        {"signals", signals},     {"alternate_stack", alternate_stack},
        {"threads", threads},     {"exceptions", exceptions},
        {"coroutine", coroutine}, {"limits", [] { descend(40, check_limits); }},
        {"reloading", reloading}};
    plugins = argv + 2;
    cases.at(argv[1])();
    return 0;
}
