// replay_rings CPUS HZ SECONDS: fills BPF rings as that many busy CPUs would, and prints the CPU
// time that merging, unwinding and recording their samples takes. The samples are copies of this
// program's own stacks, 60 frames in 25 KB, and each CPU runs a process of its own.
#include <fcntl.h>
#include <linux/bpf.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/pipeline.h"
#include "source/bpf/record.h"
#include "source/ring.h"
#include "source/snapshot.h"

#define RING_SIZE (16 * MIB)
#define STACK_ROOM (32 * KIB)
#define RECORD_SIZE (sizeof(StackRecord) + STACK_ROOM + COPY_PAGE)
#define ROUND (25 * MILLISECOND)

// Stacks differ in their innermost frames, as a real program's do. No real pid is this large.
enum { DEPTH = 60, VARYING_FRAMES = 8, STACK_COUNT = 1 << VARYING_FRAMES, FIRST_PID = 1 << 23 };

typedef struct {
    uint8_t *data;
    uint64_t head, tail;
} FakeRing;

typedef struct {
    uint32_t cpus, frequency, seconds;
    uint64_t top;
    StackRecord *stacks[STACK_COUNT];
    FakeRing rings[RING_LIMIT];
    RingSet set;
    const EventSink *sink;
} Replay;

__attribute__((noinline)) static void capture(Replay *replay, unsigned number) {
    StackRecord *record = replay->stacks[number] = memory_allocate(1, RECORD_SIZE);
    ucontext_t context;
    getcontext(&context);
#ifdef __x86_64__
    record->saved[SAVED_PC] = (uint64_t)context.uc_mcontext.gregs[REG_RIP];
    record->saved[SAVED_SP] = (uint64_t)context.uc_mcontext.gregs[REG_RSP];
#else
    memcpy(record->saved, context.uc_mcontext.regs, sizeof context.uc_mcontext.regs);
    record->saved[SAVED_PC] = context.uc_mcontext.pc;
    record->saved[SAVED_SP] = context.uc_mcontext.sp;
#endif
    record->has_user = record->reaches_top = true;
    record->stack_start = record->saved[SAVED_SP];
    record->stack_size = (uint32_t)MIN(replay->top - record->stack_start, STACK_ROOM);
    memcpy(record->stack + record->stack_start % COPY_PAGE, (void *)record->stack_start,
           record->stack_size);
}

__attribute__((noinline)) static void descend(Replay *replay, unsigned depth, unsigned number) {
    volatile char padding[380];
    padding[0] = 0;
    if (!depth) {
        capture(replay, number);
        return;
    }
    descend(replay, depth - 1, number);
    padding[1] = padding[0];
    if (depth <= VARYING_FRAMES)
        descend(replay, depth - 1, number | 1U << (depth - 1));
    padding[2] = padding[0];
}

// The kernel maps a ring twice in a row; here a record just runs on into room after the end.
static void write_sample(Replay *replay, uint32_t cpu, uint64_t time) {
    FakeRing *ring = &replay->rings[cpu % RING_LIMIT];
    uint8_t *at = ring->data + ring->head % RING_SIZE;
    const StackRecord *stack = replay->stacks[hash_pair(cpu, time) % STACK_COUNT];
    StackRecord *record = (StackRecord *)(at + BPF_RINGBUF_HDR_SZ);
    memcpy(at, &(uint32_t){RECORD_SIZE}, sizeof(uint32_t));
    memcpy(record, stack, sizeof *stack + stack->stack_start % COPY_PAGE + stack->stack_size);
    record->time = time;
    record->weight = SECOND / replay->frequency;
    record->pid = record->tid = FIRST_PID + cpu;
    record->cpu = (uint16_t)cpu;
    ring->head += BPF_RINGBUF_HDR_SZ + RECORD_SIZE;
}

static void deliver(void *context, [[maybe_unused]] const Ring *ring, Bytes record) {
    DecodedRecord decoded;
    stack_record_decode((const StackRecord *)record.data, &decoded);
    sink_deliver(((Replay *)context)->sink, &decoded.event);
}

// Gives the CPU time spent in the kernel's stead.
static uint64_t fill_rings(Replay *replay, uint64_t *time) {
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    uint64_t interval = SECOND / replay->frequency;
    size_t per_tick = (replay->cpus / RING_LIMIT + 1) * (RECORD_SIZE + BPF_RINGBUF_HDR_SZ);
    const FakeRing *fullest = &replay->rings[0];
    for (uint64_t end = *time + ROUND;
         *time < end && fullest->head - fullest->tail + per_tick <= RING_SIZE; *time += interval) {
        for (uint32_t cpu = 0; cpu < replay->cpus; cpu++)
            write_sample(replay, cpu, *time + interval * cpu / replay->cpus);
    }
    return clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
}

static Error *run(void *context) {
    Replay *replay = context;
    for (FakeRing *ring = replay->rings; ring < replay->rings + RING_LIMIT; ring++) {
        ring->data = NEW_ARRAY(uint8_t, RING_SIZE + RECORD_SIZE);
        VECTOR_PUSH(&replay->set.rings,
                    (Ring){nullptr, 0, ring->data, RING_SIZE, &ring->head, &ring->tail});
    }
    Source source = {.recording = {"bpf", "cpu-clock", .arch = ARCH_HOST,
                                   .interval = SECOND / replay->frequency},
                     .live = true};
    SCOPED(finder_release_scoped) Finder *finder = nullptr;
    SCOPED(pipeline_destroy_scoped) Pipeline *pipeline = nullptr;
    SCOPED_FD int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    TRY(finder_create(&(FinderOptions){}, &finder));
    TRY(pipeline_create(&(PipelineOptions){finder, .totals_only = true}, &source, &pipeline));
    pipeline_write_to(pipeline, nowhere);
    replay->sink = pipeline_sink(pipeline);
    uint64_t time = clock_now();
    TRY(snapshot_process(getpid(), time, replay->sink));
    for (pid_t pid = FIRST_PID; pid < FIRST_PID + (pid_t)replay->cpus; pid++)
        sink_deliver(replay->sink,
                     &(Event){EVENT_FORK, pid, pid, time, .fork = {getpid(), getpid()}});

    uint64_t excluded = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    for (uint32_t second = 0; second < replay->seconds; second++) {
        for (uint64_t end = time + SECOND; time < end;) {
            excluded += fill_rings(replay, &time);
            ring_set_catch_up(&replay->set);
            ring_set_consume(&replay->set, time, deliver, replay);
        }
        TRY(pipeline_flush(pipeline));
    }
    SCOPED_PROFILE Profile *profile = nullptr;
    TRY(pipeline_finish(pipeline, time, &profile));
    const Health *health = &profile->health;
    if (health->ends[END_COMPLETE] != health->samples)
        return error_new("only %lu of %lu stacks are whole", health->ends[END_COMPLETE],
                         health->samples);
    printf("%lu samples in %f s\n", health->samples,
           (double)(clock_read(CLOCK_PROCESS_CPUTIME_ID) - excluded) / SECOND);
    return nullptr;
}

int main(int argc, char **argv) {
    static Replay replay;
    if (argc != 4)
        return 2;
    replay.cpus = (uint32_t)strtoul(argv[1], nullptr, 10);
    replay.frequency = (uint32_t)strtoul(argv[2], nullptr, 10);
    replay.seconds = (uint32_t)strtoul(argv[3], nullptr, 10);
    replay.top = (uintptr_t)argv;
    descend(&replay, DEPTH - 5, 0);
    SCOPED(error_free_scoped) Error *error = memory_guard(run, &replay);
    if (error)
        fprintf(stderr, "%s\n", error_message(error));
    return error != nullptr;
}
