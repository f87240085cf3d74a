// Usage: stress SAMPLES PLUGIN PLUGIN. Unwinds from SIGPROF at 20 kHz while threads allocate, load
// and unload libraries, and throw. Every walk must end in its own thread's outer frames.
#include <atomic>
#include <csignal>
#include <dlfcn.h>
#include <stdexcept>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

#include "oracle.h"

#ifndef PERIOD
#define PERIOD 50000
#endif

static std::atomic<long> samples;
static long wanted;
static thread_local Stack outer;

// libgcc overwrites its own frame as it enters a handler. A walk must stop in that function.
static bool ends_in_thrower(const Stack &stack) {
    const uintptr_t size = 1024;
    return (uintptr_t)stack.frames[stack.count - 1] - (uintptr_t)(_Unwind_RaiseException) < size;
}

static void on_timer(int, siginfo_t *, void *context) {
    Stack whole;
    Stack interrupted;
    whole.count = spoor_backtrace(whole.frames, ROOM);
    interrupted.count = spoor_backtrace_context(context, interrupted.frames, ROOM);
    EXPECT(interrupted.count == whole.count - 2);
    EXPECT(!memcmp(interrupted.frames, whole.frames + 2, interrupted.count * sizeof(void *)));
    EXPECT(ends_with(&interrupted, &outer) || ends_in_thrower(interrupted));
    samples++;
}

static void check_whole() {
    Stack stack;
    stack.count = spoor_backtrace(stack.frames, ROOM);
    EXPECT(ends_with(&stack, &outer));
}

static void allocate(const char *) {
    std::vector<std::string> texts;
    for (size_t size = 1; size < 300000; size *= 3)
        texts.emplace_back(size, 'x');
    check_whole();
}

static void load(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    ((void (*)(void (*)()))dlsym(library, "plugin_call"))(check_whole);
    dlclose(library);
}

static void throw_and_catch(const char *) {
    try {
        throw std::runtime_error("thrown");
    } catch (const std::exception &) {
        check_whole();
    }
}

static KEEP void repeat(void (*work)(const char *), const char *argument) {
    outer.count = spoor_backtrace(outer.frames, ROOM);
    sigevent event = {};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGPROF;
    event._sigev_un._tid = gettid();
    timer_t timer;
    const itimerspec period = {{0, PERIOD}, {0, PERIOD}};
    EXPECT(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    timer_settime(timer, 0, &period, nullptr);
    while (samples < wanted)
        work(argument);
    timer_delete(timer);
    NO_TAIL_CALL();
}

int main(int, char **argv) {
    wanted = strtol(argv[1], nullptr, 10);
    struct sigaction action = {};
    action.sa_sigaction = on_timer;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(SIGPROF, &action, nullptr);
    std::thread threads[] = {std::thread(repeat, allocate, ""), std::thread(repeat, load, argv[2]),
                             std::thread(repeat, load, argv[3]),
                             std::thread(repeat, throw_and_catch, "")};
    for (std::thread &thread : threads)
        thread.join();
    return 0;
}
