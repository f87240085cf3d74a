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
static std::atomic<long> cut_short;
static long wanted;
static thread_local Stack outer;
static thread_local volatile bool is_in_loader;
static thread_local volatile bool is_throwing;

static bool ends_with_outer(const Stack &stack) {
    int shared = outer.count - 1;
    return stack.count > shared &&
           !memcmp(stack.frames + stack.count - shared, outer.frames + 1, shared * sizeof(void *));
}

static void on_timer(int, siginfo_t *, void *context) {
    Stack whole;
    Stack interrupted;
    whole.count = spoor_backtrace(whole.frames, ROOM);
    interrupted.count = spoor_backtrace_context(context, interrupted.frames, ROOM);
    EXPECT(interrupted.count == whole.count - 2);
    EXPECT(!memcmp(interrupted.frames, whole.frames + 2, interrupted.count * sizeof(void *)));
    if (!ends_with_outer(interrupted)) {
        // A library's _init and _fini have no unwind data. The last instructions of a throw have
        // wrong data, as libgcc has already overwritten their frame.
        EXPECT(is_in_loader || (is_throwing && interrupted.count <= 4));
        cut_short++;
    }
    samples++;
}

static void check_whole() {
    Stack stack;
    stack.count = spoor_backtrace(stack.frames, ROOM);
    EXPECT(ends_with_outer(stack));
}

static void allocate(const char *) {
    std::vector<std::string> texts;
    for (size_t size = 1; size < 300000; size *= 3)
        texts.emplace_back(size, 'x');
    check_whole();
}

static void load(const char *path) {
    is_in_loader = true;
    void *library = dlopen(path, RTLD_NOW);
    is_in_loader = false;
    ((void (*)(void (*)()))dlsym(library, "plugin_call"))(check_whole);
    is_in_loader = true;
    dlclose(library);
    is_in_loader = false;
}

static void throw_and_catch(const char *) {
    try {
        is_throwing = true;
        throw std::runtime_error("thrown");
    } catch (const std::exception &) {
        is_throwing = false;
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
    printf("%ld of %ld cut short\n", cut_short.load(), samples.load());
    EXPECT(cut_short < samples / 8);
    return 0;
}
