// The profile model: what every source ends in, and every report and export starts from.
//
// Tables refer to each other by index, and row 0 of each means "none". A row refers only to rows
// that were added before it. Text is raw, as the profiled program gave it, and is never null.
#pragma once

#include "object/build_id.h"
#include "profile/names.h"
#include "unwind/unwind.h"

// The values of these enums are stored in .spoor files.
typedef enum { UNIT_NANOSECONDS, UNIT_EVENTS, UNIT_COUNT } WeightUnit;
typedef enum : uint8_t { STATE_RUNNING, STATE_RUNNABLE, STATE_BLOCKED, STATE_COUNT } ThreadState;
typedef enum {
    MODULE_UNKNOWN,
    MODULE_FILE,
    MODULE_KERNEL,
    MODULE_JIT,
    MODULE_KIND_COUNT
} ModuleKind;
typedef enum {
    SAMPLE_GUESSED = 1,
    SAMPLE_STITCHED = 2,
    SAMPLE_READY_CHAIN = 4, // another tool, or the kernel, found its user frames
    SAMPLE_NO_STACK = 8,    // not one byte could be copied: the stack pointer's page was untouched
} SampleFlags;

#define BARE_COUNTS_EVENT "samples"

// What was sampled, and how.
typedef struct {
    const char *source; // "bpf", "perf", "ptrace", "perf.data", "sysprof", "folded", ...
    const char *event;  // "cpu-clock", "cycles", ...
    const char *target; // the program's name without arguments, "pid 12", ...
    const char *host, *kernel_release, *cpu_model;
    Arch arch;
    WeightUnit unit;
    bool wall;            // time off the CPU counts too
    uint64_t interval;    // the weight of one sampling interval; never 0
    uint64_t start_time;  // on the samples' clock
    uint64_t start_clock; // the same moment in ns since 1970, or 0
    uint64_t duration;
} Recording;

typedef struct {
    uint64_t samples;
    uint64_t ends[END_COUNT];
    uint64_t guessed, stitched, no_stack;
    uint64_t weight[STATE_COUNT];
    uint64_t lost, throttled;
    uint64_t accounted_cpu; // the CPU time that the kernel charged the target meanwhile, or 0
} Health;

void health_add(Health *sum, const Health *part);

static inline uint64_t health_user_stacks(const Health *health) {
    return health->samples - health->ends[END_KERNEL_ONLY];
}

// Something that the user should know about this profile.
typedef struct {
    const char *text;
    uint64_t count;
} Note;

typedef struct {
    const char *path;
    BuildId build_id;
    ModuleKind kind;
    bool by_offset; // the file could not be read, so its frames' addresses are file offsets
} Module;

// One program image: exec begins a new row.
typedef struct {
    int32_t pid;
    int32_t parent_pid;
    uint64_t start_time; // on the samples' clock; 0 if it predates the recording
    const char *name;
    const char *cgroup;
    const char *arguments; // only with --args
} Process;

typedef struct {
    uint32_t process;
    int32_t tid;
    const char *name;
} Thread;

// Where a process had a module. Only mappings that some sample passed through are kept.
typedef struct {
    uint32_t process, module;
    uint64_t start, end, offset;
    uint64_t bias; // a frame's address plus this is its run-time address
    uint64_t time; // when it was mapped
} Mapping;

enum { VARIANT_PLAIN, VARIANT_SIGNAL_RETURN, VARIANT_FIRST_FREE };

typedef struct {
    // Link-time for MODULE_FILE, else run-time; inside the call instruction for a caller.
    uint64_t address;
    uint32_t module;
    uint32_t variant; // tells apart frames at one address, as of JIT code that was replaced
} Frame;

// A node of the stack trie. A stack is its innermost node; node 0 is the empty stack.
typedef struct {
    uint32_t caller;
    uint32_t frame;
} StackNode;

enum { CPU_UNKNOWN = UINT16_MAX };

typedef struct {
    uint64_t time;   // the end of the span that it stands for
    uint64_t weight; // in Recording.unit
    uint32_t thread;
    uint32_t stack;
    uint16_t cpu;
    ThreadState state;
    StackEnd end;
    uint8_t flags; // SampleFlags
} Sample;

typedef struct {
    Recording recording;
    Health health;
    VECTOR(Note) notes;
    VECTOR(Module) modules;
    VECTOR(Process) processes;
    VECTOR(Thread) threads;
    VECTOR(Mapping) mappings; // has no row 0
    VECTOR(Frame) frames;
    VECTOR(StackNode) stacks;
    VECTOR(Sample) samples; // has no row 0; in time order for each thread
    Strings text;           // owns the text of everything above
    Names names;

    struct {
        Map notes, modules, frames, stacks;
        size_t frames_indexed, stacks_indexed; // a reader appends rows without indexing them
    } index;
} Profile;

Profile *profile_create(void);
void profile_destroy(Profile *profile);
DEFINE_SCOPED(Profile, profile_destroy)
#define SCOPED_PROFILE SCOPED(profile_destroy_scoped)

// All of these copy the text that they are given, and take null for "".
void profile_describe(Profile *profile, const Recording *recording);
void profile_add_note(Profile *profile, const char *text, uint64_t count);
uint32_t profile_add_module(Profile *profile, Module module);
uint32_t profile_add_process(Profile *profile, Process process);
uint32_t profile_add_thread(Profile *profile, Thread thread);
// These give the existing row if there is an equal one.
uint32_t profile_intern_module(Profile *profile, Module module);
uint32_t profile_intern_frame(Profile *profile, Frame frame);
uint32_t profile_intern_stack(Profile *profile, uint32_t caller, uint32_t frame);
// A hint that this frame will soon be interned.
void profile_expect_frame(const Profile *profile, Frame frame);
// Empties the trie, for one who then gives every sample a new stack. The caller frees the old
// nodes.
ALLOCATES StackNode *profile_take_stacks(Profile *profile);
// Also counts it in the profile's health.
void profile_add_sample(Profile *profile, Sample sample);
// Counts the samples again after some were removed.
void profile_recount(Profile *profile);

// Names what is left by address, so that every frame has at least one call. Whatever reads or
// records a profile does this; reports and exports rely on it.
void profile_complete_names(Profile *profile);

// A frame's functions, from the innermost inlined one to the real one.
static inline const Call *profile_calls(const Profile *profile, uint32_t frame, size_t *count) {
    CallRange range = profile->names.of_frame.items[frame];
    *count = range.count;
    return profile->names.calls.items + range.first;
}

// The function that a frame's inlined calls, if any, were inlined into.
static inline const Function *profile_real_function(const Profile *profile, uint32_t frame) {
    size_t depth;
    const Call *calls = profile_calls(profile, frame, &depth);
    return &profile->names.functions.items[calls[depth - 1].function];
}

static inline const Process *profile_process_of(const Profile *profile, const Sample *sample) {
    return &profile->processes.items[profile->threads.items[sample->thread].process];
}

// Readers refuse more, so that sums of weights cannot overflow.
constexpr uint64_t TOTAL_WEIGHT_LIMIT = UINT64_C(1) << 62;

static inline uint64_t profile_total_weight(const Profile *profile) {
    const uint64_t *weight = profile->health.weight;
    return weight[STATE_RUNNING] + weight[STATE_RUNNABLE] + weight[STATE_BLOCKED];
}

// A weight in whole sampling intervals. The remainder goes to `carry`, which starts at
// interval / 2, so that a series of these adds up to the rounded total.
static inline uint64_t profile_intervals(const Profile *profile, uint64_t weight, uint64_t *carry) {
    weight += *carry;
    *carry = weight % profile->recording.interval;
    return weight / profile->recording.interval;
}

// Folded text and Sysprof captures count samples, and do not say of what or at which rate.
static inline bool profile_has_bare_counts(const Profile *profile) {
    return profile->recording.unit == UNIT_EVENTS &&
           strcmp(profile->recording.event, BARE_COUNTS_EVENT) == 0;
}

// "CPU time", "thread time", or the event's name: what weights measure. Raw text.
const char *weight_name(const Profile *profile);
const char *stack_end_name(StackEnd end);
const char *thread_state_name(ThreadState state);
