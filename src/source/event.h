// The one event type that every source produces, in time order. What an event points to needs to
// last only until it has been delivered.
#pragma once

#include <sys/types.h>

#include "process/procfs.h"
#include "profile/profile.h"

typedef enum {
    EVENT_SAMPLE,
    EVENT_REPEAT,       // charges the thread's last stack again, as for one that still sleeps
    EVENT_MAP,          // executable memory; it replaces whatever it overlaps
    EVENT_FORK,         // a new process, or a new thread if pid == parent_pid
    EVENT_EXEC,         // a new image with no mappings yet, also for a process first met in /proc
    EVENT_RENAME,       // of a thread, which need not be known yet
    EVENT_EXIT,         // of one thread
    EVENT_KERNEL_CODE,  // made at run time, such as a BPF program
    EVENT_LOST,         // `count` records of any kind; live processes' maps are then read again
    EVENT_LOST_SAMPLES, // `count` of them, and nothing else
    EVENT_THROTTLED,    // `count` times
    EVENT_NOTE,         // for the user: kept in the profile, and shown once with its count
} EventKind;

// Return addresses as a kernel or another tool found them: innermost first, native byte order,
// maybe unaligned, with no context markers. The first is the sampled instruction itself.
typedef struct {
    const void *addresses; // uint64_t each
    size_t count;
} CallChain;

// Inside the instruction that was executing, be that a call.
static inline uint64_t call_chain_address(const CallChain *chain, size_t index) {
    uint64_t address;
    memcpy(&address, (const uint8_t *)chain->addresses + index * sizeof address, sizeof address);
    return address - (index > 0);
}

typedef struct {
    // In the recording's unit. 0 adds nothing to the profile, and only sets the thread's last
    // stack.
    uint64_t weight;
    ThreadState state;
    uint16_t cpu;
    CallChain kernel;
    // The user stack is either raw, to be unwound, or a ready chain, or absent.
    const Registers *registers;
    StackCopy stack;
    CallChain user;
    bool user_chain_is_cut; // it is known not to reach its root
    uint64_t cgroup;        // the id of the thread's cgroup v2, or 0
} SampleEvent;

typedef struct {
    EventKind kind;
    pid_t pid, tid; // as the profiler sees them
    uint64_t time;
    union {
        SampleEvent sample; // EVENT_REPEAT uses its weight, state and cpu
        MapEvent map;
        struct {
            pid_t parent_pid, parent_tid;
        } fork;
        struct {
            const char *name;
            bool predates; // it was running before, and `time` is only when we met it
        } exec;
        const char *text; // EVENT_RENAME, EVENT_NOTE
        struct {
            uint64_t start, size;
            const char *name;
        } kernel_code;
        uint64_t count;
    };
} Event;

typedef struct {
    // Handles the event at once. For a raw stack it returns the walk, valid until the next call,
    // from which a source may learn how much to copy; otherwise null.
    const UnwindResult *(*deliver)(void *context, const Event *event);
    void *context;
} EventSink;

static inline const UnwindResult *sink_deliver(const EventSink *sink, const Event *event) {
    return sink->deliver(sink->context, event);
}

static inline void sink_note(const EventSink *sink, const char *text) {
    sink_deliver(sink, &(Event){.kind = EVENT_NOTE, .text = text});
}
