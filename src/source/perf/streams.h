// The perf events of one recording, on every thread or CPU of the target, and their rings.
#pragma once

#include "source/perf/sampled_event.h"
#include "source/perf/shelves.h"
#include "source/ring.h"

// Each stream has rings of its own, so that a flood in one pushes nothing out of another. A ring's
// tag is its stream.
typedef enum {
    STREAM_SIDE_BAND,     // forks, execs, mappings and exits
    STREAM_SWITCHES,      // for --wall: on and off the CPU
    STREAM_SWITCH_STACKS, // for --wall: the stack on leaving the CPU, which takes rights
    STREAM_SAMPLES,
    STREAM_COUNT
} StreamKind;

typedef struct {
    bool used;
    bool per_task;    // and inherited; else one event per CPU
    int program;      // a BPF program that takes the samples in place of rings, or -1
    size_t ring_size; // or 0
    struct perf_event_attr attr;
    PerfLayout layout;
} Stream;

// A ring belongs to an idle event on our own thread, as one on the target would hang up with it.
typedef struct {
    uint32_t number;
    uint64_t incarnation; // that its events were opened in
    int ring_owners[STREAM_COUNT];
} StreamCpu;

typedef struct {
    TargetKind target;
    SampledEvent event;
    PerfAccess access;
    Stream of[STREAM_COUNT];
    VECTOR(StreamCpu) cpus; // that have rings
    U32Vector online;
    int cgroup_fd;
    RingSet rings;
    int side_band_poll, flood_poll; // epoll sets of the rings
    Shelves shelves;
    bool sampling;
    // A thread that began while we were attaching may have inherited events as well as its own.
    bool may_duplicate;
} Streams;

// Side-band records flow from here on, or from a command's exec. So do a command's samples, unless
// it starts paused. `program` is a BPF program's descriptor, or -1. Call streams_deinit regardless.
[[nodiscard]] Error *streams_init(Streams *streams, const SamplingOptions *options, int program);
void streams_deinit(Streams *streams);

// Adds a BPF ring to STREAM_SAMPLES.
[[nodiscard]] Error *streams_add_ring(Streams *streams, int fd, size_t size, size_t largest_record);
[[nodiscard]] Error *streams_set_sampling(Streams *streams, bool sampling);
// Takes in the CPUs that have come online. `*missed` says that one of them cannot be sampled.
[[nodiscard]] Error *streams_follow_cpus(Streams *streams, bool *missed);
// Closes the events, and tells how many records they lost in all, if the kernel counts that.
[[nodiscard]] Error *streams_close(Streams *streams, uint64_t *lost);
