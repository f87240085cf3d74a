// Writes a sample to a ring.
#pragma once

#include "source/bpf/program/sample.h"

enum { SMALL_ROOM = 2 * COPY_PAGE };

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
static __always_inline void fill_8K(Room8K *out, StackRecord *record,
                                    [[maybe_unused]] const Sample *sample,
                                    [[maybe_unused]] __u64 at) {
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
        _Pragma("unroll") for (__u64 done = 0; done < (count) * step; done += step)                \
            fill_##part((Room##part *)(out->bytes + done), record, sample, at + done);             \
        return 0;                                                                                  \
    }
DEFINE_FILL(64K, 2, 32K)
DEFINE_FILL(128K, 4, 32K)
DEFINE_FILL(512K, 4, 128K)
DEFINE_FILL(1M, 2, 512K)
DEFINE_FILL(2M, 4, 512K)
DEFINE_FILL(4M, 2, 2M)
DEFINE_FILL(8M, 2, 4M)

__noinline int fill_header(StackRecord *record, const Sample *sample, __u64 room,
                           long kernel_size) {
    if (!record || !sample)
        return 0;
    __u64 fitting = room - sample->stack.start % COPY_PAGE;
    record->time = sample->time;
    record->weight = sample->weight;
    record->cgroup = bpf_get_current_cgroup_id();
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

static __always_inline long kernel_frames(Interrupted *interrupted, StackRecord *record) {
    bool in_kernel = (__s64)interrupted->saved[SAVED_PC] < 0;
    return in_kernel ? bpf_get_stack(interrupted, record->kernel, sizeof record->kernel, 0) : 0;
}

// Without a branch, which the verifier would follow for each size.
static __always_inline __u64 wake_flag(const Sample *sample, __s64 room) {
    static_assert(BPF_RB_FORCE_WAKEUP == BPF_RB_NO_WAKEUP + 1, "the sign picks the flag");
    return BPF_RB_NO_WAKEUP + ((__u64)(sample->until_waking - room) >> 63);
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
        bpf_ringbuf_submit(record, wake_flag(sample, sizeof(Room##size)));                         \
        return true;                                                                               \
    }
#define SEND_IF_FIT(size)                                                                          \
    if (sample->span + COPY_PAGE <= sizeof(Room##size) ||                                          \
        (sizeof(Room##size) > CHUNK && stack_limit + COPY_PAGE <= sizeof(Room##size)))             \
        return send_##size(interrupted, ring, sample);
// Above 512 KiB there is one for each power of two, so that a ring holds three of its largest.
#define FOR_EACH_ROOM(X) X(8K) X(32K) X(64K) X(128K) X(512K) X(1M) X(2M) X(4M) X(8M)
FOR_EACH_ROOM(DEFINE_SEND)

static __always_inline bool send(Interrupted *interrupted, void *ring, Sample *sample) {
    FOR_EACH_ROOM(SEND_IF_FIT)
    return false;
}
