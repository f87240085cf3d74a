#include "library/own_trace.h"

#include <pthread.h>
#include <unistd.h>

#include "library/capture/loaded.h"
#include "library/capture/own_memory.h"
#include "library/capture/own_registers.h"
#include "library/public_error.h"

// One unwinder serves all threads, so that each binary's debug data is read once.
static struct {
    pthread_once_t once;
    pthread_mutex_t lock;
    spoor_unwinder *unwinder;
} shared = {PTHREAD_ONCE_INIT, PTHREAD_MUTEX_INITIALIZER};

// A thread that held the lock is gone in the child, and its work with it.
static void recover_after_fork(void) {
    if (pthread_mutex_trylock(&shared.lock) == 0) {
        pthread_mutex_unlock(&shared.lock);
        return;
    }
    pthread_mutex_init(&shared.lock, nullptr);
    shared.unwinder = nullptr;
}

static void watch_forks(void) {
    pthread_atfork(nullptr, nullptr, recover_after_fork);
}

static spoor_error *run_shared(UnwinderCall *call, void *context) {
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_once(&shared.once, watch_forks);
    pthread_mutex_lock(&shared.lock);
    spoor_error *error =
        shared.unwinder ? nullptr : spoor_unwinder_create(nullptr, &shared.unwinder);
    if (!error) {
        error = public_error(unwinder_run(shared.unwinder, call, context));
        if (shared.unwinder->is_spoiled)
            spoor_unwinder_free(TAKE(shared.unwinder));
    }
    pthread_mutex_unlock(&shared.lock);
    pthread_setcancelstate(cancellation, nullptr);
    return error;
}

// The /proc that is mounted may be that of an outer pid namespace.
static pid_t pid_in_proc(void) {
    char link[16] = "";
    return readlink("/proc/self", link, sizeof link - 1) > 0 ? (pid_t)strtol(link, nullptr, 10)
                                                             : getpid();
}

Error *own_trace_walk(spoor_unwinder *unwinder, void *context) {
    const OwnTrace *job = context;
    uint64_t sp = registers_sp(&job->registers);
    Window window = window_of_thread(sp);
    StackCopy stack = window_as_stack(&window);
    if (window.low <= sp && sp < window.high) {
        stack.start = sp;
        stack.bytes = (Bytes){(const uint8_t *)sp, window.high - sp};
    }
    TRY(unwinder_walk(unwinder, pid_in_proc(), &job->registers, &stack, job->depth_limit));
    *job->trace = unwinder_trace(unwinder, job->skip);
    return nullptr;
}

__attribute__((noinline)) spoor_error *spoor_trace_capture(int skip, spoor_trace **trace) {
    *trace = nullptr;
    OwnTrace job = {.skip = (size_t)MAX(skip, 0) + 1, .trace = trace};
    registers_take(&job.registers);
    return run_shared(own_trace_walk, &job);
}

typedef struct {
    void *const *addresses;
    size_t count;
    bool from_context;
    spoor_trace **trace;
} Resolution;

static Error *resolve(spoor_unwinder *unwinder, void *context) {
    const Resolution *job = context;
    VECTOR_RESERVE(&unwinder->room, job->count);
    unwinder->walk = (UnwindResult){unwinder->room.items, job->count, job->count};
    bool is_interrupted = job->from_context;
    for (size_t index = 0; index < job->count; index++) {
        uint64_t pc = (uintptr_t)job->addresses[index];
        Loaded object;
        FullRule rule;
        loaded_find(pc - !is_interrupted, &object);
        bool was_planted = loaded_rule(&object, pc, is_interrupted, &rule) && rule.was_not_called;
        bool is_caller = !is_interrupted && !was_planted;
        unwinder->walk.frames[index] =
            (UnwindFrame){pc - is_caller, .flags = is_caller ? FRAME_IS_CALLER : 0};
        is_interrupted = was_planted && rule.is_signal_frame;
    }
    TRY(processes_get(&unwinder->processes, pid_in_proc(), &unwinder->process));
    processes_update(&unwinder->processes, &unwinder->walk, &unwinder->process);
    *job->trace = unwinder_trace(unwinder, 0);
    (*job->trace)->end = SPOOR_END_UNKNOWN;
    return nullptr;
}

spoor_error *spoor_trace_resolve(void *const *frames, int count, bool from_context,
                                 spoor_trace **trace) {
    *trace = nullptr;
    return run_shared(resolve, &(Resolution){frames, (size_t)MAX(count, 0), from_context, trace});
}
