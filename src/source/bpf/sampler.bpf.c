// Runs at each sample: drops those of other programs, and sends the registers, the kernel's frames
// and the live part of the stack to a ring. It must pass the verifier of Linux 5.15.
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "source/bpf/kernel_types.h"
#include "source/bpf/shared.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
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
    SWITCH_CREDIT_LIMIT = 2000000,
};

// The loader sets these, and the verifier drops the code that they rule out.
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

static __always_inline void *ring_of(__u32 cpu) {
    __u32 index = cpu % ring_count;
    FOR_EACH_RING(PICK_RING)
    return &ring0;
}

// The task's number in the profiler's pid namespace, or 0. Global, so that it is verified once.
__noinline int number_in_namespace(__u64 task) {
    struct pid *pid = BPF_CORE_READ((struct task_struct *)task, thread_pid);
    __u32 deepest = BPF_CORE_READ(pid, level);
    const struct upid *numbers = __builtin_preserve_access_index(&pid->numbers[0]);
    for (__u32 level = 1; level <= PID_LEVEL_LIMIT && level <= deepest; level++) {
        struct upid number;
        bpf_probe_read_kernel(&number, sizeof number, numbers + level);
        struct pid_namespace *space = number.ns;
        if (BPF_CORE_READ(space, ns.inum) == pid_namespace)
            return number.nr;
    }
    return 0;
}

static __always_inline __u32 pid_of(struct task_struct *task) {
    return pid_namespace ? number_in_namespace((__u64)BPF_CORE_READ(task, group_leader))
                         : BPF_CORE_READ(task, tgid);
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
    __u32 child = pid_of((struct task_struct *)context->args[1]);
    bool wanted = is_followed(pid_of((struct task_struct *)context->args[0]));
    __u64 bit = 1ULL << child % 64;
    if (child && wanted != is_followed(child))
        __sync_fetch_and_add(word_of(child), wanted ? bit : -bit);
    return 0;
}

static __always_inline __u64 thread_pointer(struct task_struct *task, bool is_32_bit) {
#ifdef __x86_64__
    if (!is_32_bit)
        return task->thread.fsbase;
    __u64 descriptor;
    bpf_core_read(&descriptor, sizeof descriptor, &task->thread.tls_array);
    return (descriptor >> 16 & 0xffffff) | (descriptor >> 32 & 0xff000000);
#else
    return is_32_bit ? 0 : task->thread.uw.tp_value;
#endif
}

typedef struct {
    __u64 start, size;
    bool reaches_top;
} Extent;

// glibc and musl both keep a thread's own data just above its stack.
static __always_inline Extent live_stack(struct task_struct *task, const __u64 *saved, __u32 tid) {
    __u64 sp = saved[SAVED_SP];
    __u64 height = task->mm->start_stack + TOP_MARGIN - sp;
    __u64 above_own_data = thread_pointer(task, SAVED_IS_32_BIT(saved)) - sp;
    __u64 on_signal_stack = sp - task->sas_ss_sp;
    const StackHint *hint = &hints[tid % HINT_SLOTS];
    bool reaches_top = false;
    if (on_signal_stack < task->sas_ss_size)
        height = task->sas_ss_size - on_signal_stack;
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

// A page that was never touched cannot be read from an interrupt, and fails any copy that spans it.
static __always_inline void copy_by_page(StackRecord *record, const __u64 room) {
    __u64 start = record->stack_start;
    __u64 first = COPY_PAGE - start % COPY_PAGE;
    __u64 end = start + record->stack_size;
    __u64 holes = (__u64)bpf_probe_read_user(record->stack, first, (void *)start) >> 63;
    __u64 address = start + first;
    record->has_holes = true;
    record->holes[0] = holes;
#pragma clang loop unroll(disable)
    for (__u64 page = 1; page <= room / COPY_PAGE && address < end; page++, address += COPY_PAGE) {
        long result = bpf_probe_read_user(record->stack + first + (page - 1) * COPY_PAGE, COPY_PAGE,
                                          (void *)address);
        holes = (page % 64 ? holes : 0) | (__u64)result >> 63 << page % 64;
        record->holes[page / 64] = holes;
    }
}

typedef struct {
    struct {
        __u64 saved[SAVED_COUNT];
        __u64 period;
    } * context;
    __u64 time, weight;
    __u32 pid, tid;
    bool has_user;
    Extent stack;
    __u64 saved[SAVED_COUNT];
} Sample;

// A reservation's size must be a constant, so this is compiled once for each size class.
static __always_inline void send(const Sample *sample, void *ring, const __u64 room) {
    __u64 reserved = sizeof(StackRecord) + room + COPY_PAGE;
    bool wake = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) + reserved >= ring_size / 4;
    StackRecord *record = bpf_ringbuf_reserve(ring, reserved, 0);
    if (!record) {
        __sync_fetch_and_add(&lost, sample->weight != 0);
        return;
    }
    __builtin_memset(record, 0, __builtin_offsetof(StackRecord, saved));
    record->time = sample->time;
    record->weight = sample->weight;
    record->stack_start = sample->stack.start;
    record->stack_size = sample->stack.size;
    record->pid = sample->pid;
    record->tid = sample->tid;
    record->cpu = bpf_get_smp_processor_id();
    record->has_user = sample->has_user;
    record->reaches_top = sample->stack.reaches_top;
    __builtin_memcpy(record->saved, sample->saved, sizeof record->saved);
    if ((__s64)sample->context->saved[SAVED_PC] < 0) {
        long size = bpf_get_stack(sample->context, record->kernel, sizeof record->kernel, 0);
        record->kernel_count = size > 0 ? (__u64)size / sizeof(__u64) : 0;
    }
    __u64 size = sample->stack.size;
    barrier_var(size);
    // A failed copy clears all its room, so a large one is not tried in one piece.
    if (room > 8 * SMALL_COPY || size > room ||
        bpf_probe_read_user(record->stack, size, (void *)sample->stack.start))
        copy_by_page(record, room);
    bpf_ringbuf_submit(record, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

// One in k is taken, with k times the weight. As k depends on nothing but this stack's size and
// the past, deep and shallow stacks keep their shares.
static __always_inline __u64 thinning(CpuState *cpu, void *ring, __u64 size) {
    if (size <= SMALL_COPY)
        return 1;
    __u64 cost = size / COPY_PAGE * (cpu->page_cost ? cpu->page_cost : FIRST_PAGE_COST);
    __u64 eighths_full = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) * 8 / ring_size;
    __u64 k = 1 + cost * COST_SHARE / interval;
    if (eighths_full >= 4)
        k <<= (eighths_full - 3) % 8;
    cpu->phase = (__u32)cpu->phase + ((1ULL << 32) + k - 1) / k;
    return cpu->phase >> 32 ? k : 0;
}

// A virtual CPU may be taken away in mid-copy, so one measurement can only move the mean so far.
static __always_inline void measure(CpuState *cpu, __u64 size, __u64 elapsed) {
    __u64 mean = cpu->page_cost ? cpu->page_cost : FIRST_PAGE_COST;
    __u64 cost = elapsed / (size / COPY_PAGE);
    cpu->page_cost = (7 * mean + (cost < 8 * mean ? cost : 8 * mean)) / 8;
}

static __always_inline bool can_afford_switch(CpuState *cpu, __u64 time) {
    __s64 credit = cpu->switch_credit + (time - cpu->switch_time) / COST_SHARE;
    cpu->switch_credit = credit < SWITCH_CREDIT_LIMIT ? credit : SWITCH_CREDIT_LIMIT;
    cpu->switch_time = time;
    return credit > 0;
}

static __always_inline void find_user_stack(Sample *sample, struct task_struct *task) {
    // From the moment that exec replaces the memory until it is done, end_code is 0.
    if ((task->flags & PF_KTHREAD) || !task->mm->end_code)
        return;
    bpf_probe_read_kernel(sample->saved, sizeof sample->saved, (void *)bpf_task_pt_regs(task));
    sample->has_user = sample->saved[SAVED_SP] != 0; // io_uring's workers have none
    if (sample->has_user)
        sample->stack = live_stack(task, sample->saved, sample->tid);
}

#define SEND_IF_FITS(room)                                                                         \
    if (sample.stack.size <= (room) || stack_limit <= (room))                                      \
        send(&sample, ring, room);                                                                 \
    else

SEC("perf_event")
int take_sample(void *context) {
    __u64 ids = bpf_get_current_pid_tgid();
    __u32 pid = pid_namespace ? pid_of((void *)bpf_get_current_task()) : ids >> 32;
    if (!pid || (follows_pids && !is_followed(pid)))
        return 0;
    CpuState *cpu = bpf_map_lookup_elem(&cpu_states, &(__u32){0});
    if (!cpu)
        return 0;
    Sample sample = {.context = context, .time = bpf_ktime_get_ns(), .pid = pid};
    sample.tid = pid_namespace ? (__u32)number_in_namespace(bpf_get_current_task()) : (__u32)ids;
    bool is_switch = takes_switches && sample.context->period == 1;
    if (is_switch && !can_afford_switch(cpu, sample.time))
        return 0;
    find_user_stack(&sample, bpf_get_current_task_btf());
    void *ring = ring_of(bpf_get_smp_processor_id());
    if (!is_switch) {
        sample.weight = sample.context->period * thinning(cpu, ring, sample.stack.size);
        if (!sample.weight)
            return 0;
    }

    SEND_IF_FITS(4 << 10)
    SEND_IF_FITS(16 << 10)
    SEND_IF_FITS(32 << 10)
    SEND_IF_FITS(64 << 10)
    SEND_IF_FITS(128 << 10)
    SEND_IF_FITS(256 << 10)
    SEND_IF_FITS(512 << 10)
    SEND_IF_FITS(1 << 20)
    SEND_IF_FITS(2 << 20)
    SEND_IF_FITS(4 << 20)
    send(&sample, ring, COPY_LIMIT);

    if (is_switch)
        cpu->switch_credit -= bpf_ktime_get_ns() - sample.time;
    else if (sample.stack.size > SMALL_COPY)
        measure(cpu, sample.stack.size, bpf_ktime_get_ns() - sample.time);
    return 0;
}
