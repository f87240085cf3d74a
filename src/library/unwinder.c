#include "library/unwinder.h"

#include <errno.h>

#include "library/public_error.h"

enum { DEFAULT_DEPTH = 1 << 16, FIRST_ROOM = 256 };

typedef struct {
    const char *sysroot;
    spoor_unwinder **result;
} Creation;

static Error *create(void *context) {
    Creation *job = context;
    SCOPED(finder_release_scoped) Finder *finder = nullptr;
    TRY(finder_create(&(FinderOptions){.sysroot = job->sysroot}, &finder));
    spoor_unwinder *unwinder = NEW(spoor_unwinder);
    processes_init(&unwinder->processes, finder);
    unwinder->rules = memory_allocate(1, unwind_cache_size());
    *job->result = unwinder;
    return nullptr;
}

spoor_error *spoor_unwinder_create(const char *sysroot, spoor_unwinder **unwinder) {
    *unwinder = nullptr;
    return public_error(memory_guard(create, &(Creation){sysroot, unwinder}));
}

void spoor_unwinder_free(spoor_unwinder *unwinder) {
    if (!unwinder)
        return;
    // Tables that were left half changed are safer leaked than taken apart.
    if (!unwinder->is_spoiled)
        processes_deinit(&unwinder->processes);
    name_cache_deinit(&unwinder->names);
    VECTOR_FREE(&unwinder->room);
    free(unwinder->rules);
    free(unwinder);
}

typedef struct {
    spoor_unwinder *unwinder;
    UnwinderCall *call;
    void *context;
} GuardedCall;

static Error *run_call(void *context) {
    GuardedCall *job = context;
    job->unwinder->is_spoiled = true;
    Error *error = job->call(job->unwinder, job->context);
    job->unwinder->is_spoiled = false;
    return error;
}

Error *unwinder_run(spoor_unwinder *unwinder, UnwinderCall *call, void *context) {
    if (unwinder->is_spoiled)
        return error_cure(error_system(ENOMEM, "an earlier call left this unwinder unusable"),
                          "create a new one");
    return memory_guard(run_call, &(GuardedCall){unwinder, call, context});
}

// The room grows only as deep stacks come, so a generous limit costs nothing.
static void walk_once(spoor_unwinder *unwinder, const Registers *registers, const StackCopy *stack,
                      size_t depth_limit) {
    UnwindResult *walk = &unwinder->walk;
    unwinder->target = tracker_unwind_target(&unwinder->processes.tracker, unwinder->process);
    for (size_t size = FIRST_ROOM;; size = 4 * walk->capacity) {
        VECTOR_RESERVE(&unwinder->room, size);
        *walk = (UnwindResult){unwinder->room.items, MIN(unwinder->room.capacity, depth_limit)};
        unwind_stack(unwinder->rules, &unwinder->target, registers, stack, walk);
        if (walk->count < walk->capacity || walk->capacity == depth_limit)
            return;
    }
}

Error *unwinder_walk(spoor_unwinder *unwinder, pid_t pid, const Registers *registers,
                     const StackCopy *stack, size_t depth_limit) {
    depth_limit = depth_limit ? depth_limit : DEFAULT_DEPTH;
    TRY(processes_get(&unwinder->processes, pid, &unwinder->process));
    walk_once(unwinder, registers, stack, depth_limit);
    if (processes_update(&unwinder->processes, &unwinder->walk, &unwinder->process))
        walk_once(unwinder, registers, stack, depth_limit);
    return nullptr;
}

spoor_end unwinder_end(const spoor_unwinder *unwinder) {
    StackEnd end = unwinder->walk.end;
    return end == END_COMPLETE    ? SPOOR_END_COMPLETE
           : end == END_TRUNCATED ? SPOOR_END_TRUNCATED
                                  : SPOOR_END_BROKEN;
}

spoor_trace *unwinder_trace(spoor_unwinder *unwinder, size_t skip) {
    const UnwindResult *walk = &unwinder->walk;
    skip = MIN(skip, walk->count);
    spoor_trace *trace =
        trace_create(&unwinder->names, unwinder->process, walk->frames + skip, walk->count - skip);
    trace->end = unwinder_end(unwinder);
    return trace;
}
