// Runs at each sample: drops those of other programs, and sends the registers, the kernel's frames
// and the live part of the stack to a ring. It must pass the verifier of Linux 5.15.
//
// Verifying it is part of every start-up. The verifier follows each path through inlined code, but
// checks a global function only once, and knows its pointer arguments only as "may be NULL".
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "source/bpf/go_stacks.h"
#include "source/bpf/shared.h"

#define UNUSED __attribute__((unused))

char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    PF_KTHREAD = 0x00200000,
    CHUNK = 8 * COPY_PAGE,
    SMALL_ROOM = 2 * COPY_PAGE,
    OTHER_STACK_LIMIT = 2 * CHUNK,
    RED_ZONE = 128,
    PID_LEVEL_LIMIT = 32,
    // The arguments' count at start_stack, and whatever else a root frame may look at.
    TOP_MARGIN = 64,
    // A top further above the stack pointer than this belongs to some other stack.
    STACK_REACH = 128 << 20,
    // Up to this size a copy is cheaper than the interrupt, and is never thinned out.
    SMALL_COPY = 32 << 10,
    // Copying may take one part in this many of a CPU's time.
    COST_SHARE = 50,
    FIRST_PAGE_COST = 300,
    // A ring wakes its reader when half full. If it gets this full, the reader is falling behind.
    CROWDED_SIXTEENTHS = 11,
    SWITCH_CREDIT_LIMIT = 2000000,
};

// The loader sets these, and the verifier drops the code that they rule out.
const volatile KernelLayout layout;
const volatile __u64 interval;
const volatile __u32 stack_limit, ring_size, ring_count;
const volatile __u32 pid_namespace; // the profiler's, or 0 for the initial one
const volatile bool follows_pids, takes_switches;

__u64 lost;
__u64 followed[PID_LIMIT / 64];
StackHint hints[HINT_SLOTS];

typedef struct {
    __u64 page_cost; // ns, as lately measured
    __u64 phase;     // in 2^-32 of a sample
    __s64 switch_credit;
    __u64 switch_time;
} CpuState;

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, CpuState);
} cpu_states SEC(".maps");

// A ring has one lock, so CPUs share several. A map of maps would cost a grace period per entry.
// clang-format off
#define FOR_EACH_RING(X) \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
#define DEFINE_RING(n) struct { __uint(type, BPF_MAP_TYPE_RINGBUF); } ring##n SEC(".maps");
#define PICK_RING(n) if (n && n < ring_count && index == n) return &ring##n;
// clang-format on
FOR_EACH_RING(DEFINE_RING)

static __always_inline void *own_ring(void) {
    __u32 index = bpf_get_smp_processor_id() % ring_count;
    FOR_EACH_RING(PICK_RING)
    return &ring0;
}

#define READ_KERNEL(type, address)                                                                 \
    ({                                                                                             \
        type value_;                                                                               \
        bpf_probe_read_kernel(&value_, sizeof value_, (void *)(address));                          \
        value_;                                                                                    \
    })
#define FIELD(type, object, field) READ_KERNEL(type, (object) + layout.field)
// Far cheaper to verify and to run, but only for an object whose type the verifier knows.
#define OWN_FIELD(type, object, field) (*(type *)((char *)(object) + layout.field))

// The kernel's struct upid.
typedef struct {
    int number;
    __u64 space;
} PidInNamespace;

// The task's number in the profiler's pid namespace, or 0.
__noinline int number_in_namespace(__u64 task) {
    __u64 pid = FIELD(__u64, task, task_pid);
    __u32 deepest = FIELD(__u32, pid, pid_level);
    for (__u32 level = 1; pid_namespace && level <= PID_LEVEL_LIMIT && level <= deepest; level++) {
        PidInNamespace own = FIELD(PidInNamespace, pid + level * sizeof own, pid_numbers);
        if (FIELD(__u32, own.space, namespace_inode) == pid_namespace)
            return own.number;
    }
    return 0;
}

static __always_inline __u32 pid_of(__u64 task) {
    return pid_namespace ? number_in_namespace(FIELD(__u64, task, task_leader))
                         : FIELD(int, task, task_tgid);
}

static __always_inline __u64 *word_of(__u32 pid) {
    return &followed[pid % PID_LIMIT / 64];
}

static __always_inline bool is_followed(__u32 pid) {
    return *word_of(pid) >> pid % 64 & 1;
}

// A child is followed if its parent is, which also clears what an earlier owner of its pid left.
SEC("raw_tp/sched_process_fork")
int inherit(struct bpf_raw_tracepoint_args *context) {
    __u32 child = pid_of(context->args[1]);
    bool wanted = is_followed(pid_of(context->args[0]));
    __u64 bit = 1ULL << child % 64;
    if (child && wanted != is_followed(child))
        __sync_fetch_and_add(word_of(child), wanted ? bit : -bit);
    return 0;
}

static __always_inline __u64 thread_pointer(void *task, __u64 mode) {
    if (!MODE_IS_32_BIT(mode))
        return OWN_FIELD(__u64, task, task_thread_pointer);
    __u64 descriptor = layout.task_segments ? FIELD(__u64, task, task_segments) : 0;
    return (descriptor >> 16 & 0xffffff) | (descriptor >> 32 & 0xff000000);
}

typedef struct {
    __u64 start, size;
    bool reaches_top;
} Extent;

// glibc and musl both keep a thread's own data just above its stack.
static __always_inline Extent live_stack(void *task, void *mm, __u64 sp, const __u64 *saved,
                                         __u32 tid, GoStacks *go) {
    __u64 mode = *(const __u16 *)&saved[SAVED_MODE];
    __u64 height = OWN_FIELD(__u64, mm, mm_start_stack) + TOP_MARGIN - sp;
    __u64 own_data = thread_pointer(task, mode);
    __u64 above_own_data = own_data - sp;
    __u64 on_signal_stack = sp - OWN_FIELD(__u64, task, task_signal_stack);
    __u64 signal_stack_size = OWN_FIELD(__u64, task, task_signal_stack_size);
    const StackHint *hint = &hints[tid % HINT_SLOTS];
    bool reaches_top = false;
    // Few programs but Go's give each thread so large a signal stack.
    if (signal_stack_size >= GO_SIGNAL_STACK && !MODE_IS_32_BIT(mode))
        find_go_stacks(go, own_data, sp, saved);
    if (on_signal_stack < signal_stack_size)
        height = signal_stack_size - on_signal_stack;
    else if (go->top)
        height = go->top - sp;
    else if (height < STACK_REACH && height < above_own_data)
        reaches_top = true;
    else if (hint->tid == tid && hint->top - sp < (hint->window ? hint->top : STACK_REACH))
        height = hint->window ? hint->window : hint->top + TOP_MARGIN - sp;
    else
        height = above_own_data < STACK_REACH ? above_own_data : FIRST_WINDOW;
    __u64 size = height + RED_ZONE;
    if (size > stack_limit)
        return (Extent){sp - RED_ZONE, stack_limit, false};
    return (Extent){sp - RED_ZONE, size, reaches_top};
}

typedef struct {
    __u64 time, weight;
    __u32 pid, tid;
    __u64 registers; // where the user's are saved, or 0
    __u64 submit_flags;
    Extent stack;
    GoStacks go;
    __u64 other_offset, other_size; // as in the record
    __u64 span;                     // of both copies there
} Sample;

// Copies [skip, size) of the pages at `address`, and gives a bit for each that could not be read:
// an interrupt cannot fault in a page that was never touched. The verifier adds the largest skip
// to the largest size, so `out` needs a page to spare.
static __always_inline int copy_pages(__u8 *out, const __u64 count, __u64 address, __u64 skip,
                                      __u64 size) {
    skip %= COPY_PAGE;
    __u64 length = (size < count * COPY_PAGE ? size : count * COPY_PAGE) - skip;
    barrier_var(length);
    if (length > count * COPY_PAGE ||
        !bpf_probe_read_user(out + skip, length, (void *)address + skip))
        return 0;
    __u64 holes = 0;
    for (__u64 page = 0; page < count && page * COPY_PAGE < size; page++) {
        long result = bpf_probe_read_user(out + page * COPY_PAGE, COPY_PAGE,
                                          (void *)address + page * COPY_PAGE);
        holes |= (__u64)result >> 63 << page;
    }
    return holes;
}

// A room of that many bytes in a record.
#define ROOM(name, size)                                                                           \
    typedef struct {                                                                               \
        __u8 bytes[(size) + COPY_PAGE];                                                            \
    } name

ROOM(Room8K, SMALL_ROOM);
ROOM(Room32K, CHUNK);

// Each of these fills a room with the part of either stack that belongs at `at` in the record.
static __always_inline void fill_8K(Room8K *out, StackRecord *record, UNUSED const Sample *sample,
                                    UNUSED __u64 at) {
    __u64 skip = record->stack_start % COPY_PAGE;
    record->holes[0] = copy_pages(out->bytes, SMALL_ROOM / COPY_PAGE, record->stack_start - skip,
                                  skip, skip + record->stack_size);
}

__noinline int fill_32K(Room32K *out, StackRecord *record, const Sample *sample, __u64 at) {
    if (!out || !record || !sample || at >= sample->span)
        return 0;
    __u8 *holes = &record->holes[at / CHUNK % sizeof record->holes];
    bool is_other = sample->other_size && at >= sample->other_offset;
    __u64 start = is_other ? sample->go.other_low : sample->stack.start;
    __u64 skip = start % COPY_PAGE;
    __u64 size = is_other ? sample->other_size : skip + sample->stack.size;
    at -= is_other ? sample->other_offset : 0;
    *holes = copy_pages(out->bytes, CHUNK / COPY_PAGE, start - skip + at, at || is_other ? 0 : skip,
                        size - at);
    return 0;
}

// The verifier would go through a loop over all chunks turn by turn, and that for each size.
#define DEFINE_FILL(whole, count, part)                                                            \
    ROOM(Room##whole, (count) * (sizeof(Room##part) - COPY_PAGE));                                 \
    __noinline int fill_##whole(Room##whole *out, StackRecord *record, const Sample *sample,       \
                                __u64 at) {                                                        \
        const __u64 step = sizeof(Room##part) - COPY_PAGE;                                         \
        if (!out)                                                                                  \
            return 0;                                                                              \
        _Pragma("unroll") for (__u64 done = 0; done < (count)*step; done += step)                  \
            fill_##part((Room##part *)(out->bytes + done), record, sample, at + done);             \
        return 0;                                                                                  \
    }
DEFINE_FILL(64K, 2, 32K)
DEFINE_FILL(128K, 4, 32K)
DEFINE_FILL(512K, 4, 128K)
DEFINE_FILL(1M, 2, 512K)
DEFINE_FILL(2M, 4, 512K)
DEFINE_FILL(8M, 4, 2M)

__noinline int fill_header(StackRecord *record, const Sample *sample, __u64 room,
                           long kernel_size) {
    if (!record || !sample)
        return 0;
    __u64 fitting = room - sample->stack.start % COPY_PAGE;
    record->time = sample->time;
    record->weight = sample->weight;
    record->stack_start = sample->stack.start;
    record->stack_size = sample->stack.size < fitting ? sample->stack.size : fitting;
    record->pid = sample->pid;
    record->tid = sample->tid;
    record->cpu = bpf_get_smp_processor_id();
    record->kernel_count = kernel_size > 0 ? (__u64)kernel_size / sizeof(__u64) : 0;
    record->has_user = sample->registers != 0;
    record->reaches_top = sample->stack.reaches_top && sample->stack.size <= fitting;
    record->other_start = sample->go.other_low / COPY_PAGE * COPY_PAGE;
    record->other_offset = sample->other_offset;
    record->other_size = sample->other_size;
    record->goroutine_sp = sample->go.saved_sp;
    record->goroutine_pc = sample->go.saved_pc;
    record->goroutine_link = sample->go.saved_link;
    if (sample->registers)
        bpf_probe_read_kernel(record->saved, sizeof record->saved, (void *)sample->registers);
    return 0;
}

// One in k is taken, with k times the weight. As k depends on nothing but this stack's size and
// the past, deep and shallow stacks keep their shares.
static __always_inline __u64 thinning(CpuState *cpu, __u64 ring_fill, __u64 size) {
    if (size <= SMALL_COPY)
        return 1;
    __u64 cost = size / COPY_PAGE * (cpu->page_cost ? cpu->page_cost : FIRST_PAGE_COST);
    __u64 sixteenths_full = ring_fill * 16 / ring_size;
    __u64 k = 1 + cost * COST_SHARE / interval;
    if (sixteenths_full >= CROWDED_SIXTEENTHS)
        k <<= (sixteenths_full - CROWDED_SIXTEENTHS + 1) % 8;
    cpu->phase = (__u32)cpu->phase + ((1ULL << 32) + k - 1) / k;
    return cpu->phase >> 32 ? k : 0;
}

static __always_inline CpuState *own_state(void) {
    return bpf_map_lookup_elem(&cpu_states, &(__u32){0});
}

// A virtual CPU may be taken away in mid-copy, so one measurement can only move the mean so far.
__noinline int measure_cost(const Sample *sample) {
    if (!sample || (sample->weight && sample->stack.size <= SMALL_COPY))
        return 0;
    CpuState *cpu = own_state();
    __u64 elapsed = bpf_ktime_get_ns() - sample->time;
    if (cpu && !sample->weight) {
        cpu->switch_credit -= elapsed;
    } else if (cpu) {
        __u64 mean = cpu->page_cost ? cpu->page_cost : FIRST_PAGE_COST;
        __u64 cost = elapsed / (sample->stack.size / COPY_PAGE);
        cpu->page_cost = (7 * mean + (cost < 8 * mean ? cost : 8 * mean)) / 8;
    }
    return 0;
}

static __always_inline bool can_afford_switch(CpuState *cpu, __u64 time) {
    __s64 credit = cpu->switch_credit + (time - cpu->switch_time) / COST_SHARE;
    cpu->switch_credit = credit < SWITCH_CREDIT_LIMIT ? credit : SWITCH_CREDIT_LIMIT;
    cpu->switch_time = time;
    return credit > 0;
}

static __always_inline void place_copies(Sample *sample) {
    sample->span = sample->stack.start % COPY_PAGE + sample->stack.size;
    __u64 offset = (sample->span + CHUNK - 1) / CHUNK * CHUNK;
    __u64 size = sample->go.other_high - sample->go.other_low / COPY_PAGE * COPY_PAGE;
    size = size < OTHER_STACK_LIMIT ? size : OTHER_STACK_LIMIT;
    if (size && offset + size <= stack_limit) {
        sample->other_offset = offset;
        sample->other_size = size;
        sample->span = offset + size;
    }
}

__noinline int find_user_stack(Sample *sample) {
    void *task = bpf_get_current_task_btf();
    void *mm = OWN_FIELD(void *, task, task_mm);
    // From the moment that exec replaces the memory until it is done, end_code is 0.
    if (!sample || !mm || (OWN_FIELD(__u32, task, task_flags) & PF_KTHREAD) ||
        !OWN_FIELD(__u64, mm, mm_end_code))
        return 0;
    const __u64 *saved = (const __u64 *)bpf_task_pt_regs(task);
    __u64 sp = saved[SAVED_SP];
    if (!sp) // as in io_uring's workers
        return 0;
    sample->registers = (__u64)saved;
    sample->stack = live_stack(task, mm, sp, saved, sample->tid, &sample->go);
    place_copies(sample);
    return 0;
}

// Whether the running thread is one to sample.
__noinline int identify(Sample *sample) {
    __u64 ids = bpf_get_current_pid_tgid();
    __u32 pid = pid_namespace ? pid_of(bpf_get_current_task()) : ids >> 32;
    if (!sample || !pid || (follows_pids && !is_followed(pid)))
        return false;
    sample->time = bpf_ktime_get_ns();
    sample->pid = pid;
    sample->tid = pid_namespace ? (__u32)number_in_namespace(bpf_get_current_task()) : (__u32)ids;
    return true;
}

// Whether to take this sample at all.
__noinline int plan_sample(Sample *sample, __u64 period, __u64 ring_fill) {
    CpuState *cpu = own_state();
    bool is_switch = takes_switches && period == 1;
    if (!sample || !cpu || (is_switch && !can_afford_switch(cpu, sample->time)))
        return false;
    find_user_stack(sample);
    bool wakes = ring_fill + sample->stack.size >= ring_size / 2;
    sample->submit_flags = wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
    // A stack that is not noted at a switch is read later, so those give way to samples.
    if (is_switch)
        return ring_fill < ring_size / 16 * CROWDED_SIXTEENTHS;
    sample->weight = period * thinning(cpu, ring_fill, sample->stack.size);
    return sample->weight != 0;
}

// The kernel's struct bpf_perf_event_data.
typedef struct {
    __u64 saved[SAVED_COUNT];
    __u64 period;
} Interrupted;

static __always_inline long kernel_frames(Interrupted *interrupted, StackRecord *record) {
    bool in_kernel = (__s64)interrupted->saved[SAVED_PC] < 0;
    return in_kernel ? bpf_get_stack(interrupted, record->kernel, sizeof record->kernel, 0) : 0;
}

// The size of a reservation must be a constant. Were it one of several at a single call, the
// verifier would take three times as long.
#define DEFINE_SEND(size)                                                                          \
    static __noinline bool send_##size(Interrupted *interrupted, void *ring, Sample *sample) {     \
        StackRecord *record = bpf_ringbuf_reserve(ring, sizeof *record + sizeof(Room##size), 0);   \
        if (!record)                                                                               \
            return false;                                                                          \
        fill_header(record, sample, sizeof(Room##size) - COPY_PAGE,                                \
                    kernel_frames(interrupted, record));                                           \
        fill_##size((Room##size *)record->stack, record, sample, 0);                               \
        bpf_ringbuf_submit(record, sample->submit_flags);                                          \
        return true;                                                                               \
    }
#define SEND_IF_FIT(size)                                                                          \
    if (sample->span + COPY_PAGE <= sizeof(Room##size) ||                                          \
        (sizeof(Room##size) > CHUNK && stack_limit + COPY_PAGE <= sizeof(Room##size)))             \
        return send_##size(interrupted, ring, sample);
#define FOR_EACH_ROOM(X) X(8K) X(32K) X(64K) X(128K) X(512K) X(1M) X(2M) X(8M)
FOR_EACH_ROOM(DEFINE_SEND)

static __always_inline bool send(Interrupted *interrupted, void *ring, Sample *sample) {
    FOR_EACH_ROOM(SEND_IF_FIT)
    return false;
}

SEC("perf_event")
int take_sample(Interrupted *interrupted) {
    Sample sample = {0};
    if (!identify(&sample))
        return 0;
    void *ring = own_ring();
    if (!plan_sample(&sample, interrupted->period, bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA)))
        return 0;
    if (send(interrupted, ring, &sample))
        measure_cost(&sample);
    else
        __sync_fetch_and_add(&lost, 1);
    return 0;
}
