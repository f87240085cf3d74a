#include "source/perf/stream_plan.h"

#include <unistd.h>

#include "source/perf/registers.h"

constexpr uint64_t IDENTITY =
    PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
constexpr size_t RECORD_LIMIT = 64 * KIB;
constexpr size_t STACK_WINDOW = RECORD_LIMIT - 8;
constexpr size_t SMALL_RECORD_RING = 512 * KIB;
constexpr size_t LARGEST_RING = 32 * MIB;
constexpr size_t ALL_RINGS_LIMIT = 512 * MIB;

// A ring of stacks rides out an eighth of a second in which we do not run.
enum { RING_FILLS_PER_SECOND = 8, STACK_RING_ADVANTAGE = 8 };

static size_t least_ring_size(StreamKind kind) {
    return MAX(kind >= STREAM_SWITCH_STACKS ? 2 * RECORD_LIMIT : 16 * KIB, (size_t)getpagesize());
}

static Stream small_records(const Streams *streams) {
    Stream stream = {.used = true, .program = -1, .attr = perf_dummy_attr()};
    stream.per_task = streams->target == TARGET_COMMAND || streams->target == TARGET_PROCESSES;
    stream.ring_size = SMALL_RECORD_RING;
    return stream;
}

static Stream side_band(const Streams *streams) {
    Stream stream = small_records(streams);
    struct perf_event_attr *attr = &stream.attr;
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = true;
    attr->ksymbol = true;
    attr->build_id = streams->access.has_build_ids;
    return stream;
}

static Stream stacks(const Streams *streams, const SamplingOptions *options,
                     const struct perf_event_attr *trigger, int program) {
    Stream stream = small_records(streams);
    struct perf_event_attr *attr = &stream.attr;
    *attr = *trigger;
    attr->exclude_idle = streams->event.is_clock;
    attr->exclude_kernel |= !streams->access.sees_kernel;
    attr->exclude_callchain_user = true;
    stream.program = program;
    if (program >= 0) {
        // An inherited event would start a fresh period in each child, and miss short lives.
        stream.per_task = false;
        stream.ring_size = 0;
        attr->sample_type = attr->precise_ip ? PERF_SAMPLE_CALLCHAIN : 0;
        return stream;
    }
    // Asked for the period, a software event with a fixed one would sample every occurrence.
    attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
                        (attr->freq ? PERF_SAMPLE_PERIOD : 0) |
                        (streams->access.tells_cgroups ? PERF_SAMPLE_CGROUP : 0) |
                        (attr->exclude_kernel ? 0 : PERF_SAMPLE_CALLCHAIN);
    attr->sample_regs_user = perf_register_mask(ARCH_HOST);
    attr->sample_stack_user = (uint32_t)MIN(options->stack_limit, STACK_WINDOW) / 8 * 8;
    size_t wanted = (attr->sample_stack_user + KIB) * options->frequency / RING_FILLS_PER_SECOND;
    while (stream.ring_size < LARGEST_RING && stream.ring_size * 3 / 2 < wanted)
        stream.ring_size *= 2;
    return stream;
}

// A program thins these out by itself, and knows them by their period of 1.
static struct perf_event_attr switch_trigger(const SamplingOptions *options, int program) {
    struct perf_event_attr attr = perf_dummy_attr();
    attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
    attr.exclude_kernel = false;
    attr.freq = program < 0;
    attr.sample_period = attr.freq ? options->frequency : 1;
    return attr;
}

// The bytes of one CPU's rings.
static size_t ring_bytes(const Streams *streams) {
    size_t total = 0;
    for (StreamKind kind = 0; kind < STREAM_COUNT; kind++) {
        if (streams->of[kind].ring_size)
            total += streams->of[kind].ring_size + (size_t)getpagesize();
    }
    return total;
}

void streams_plan(Streams *streams, const SamplingOptions *options, int program) {
    streams->of[STREAM_SIDE_BAND] = side_band(streams);
    streams->of[STREAM_SAMPLES] = stacks(streams, options, &streams->event.attr, program);
    if (options->wall) {
        streams->of[STREAM_SWITCHES] = small_records(streams);
        streams->of[STREAM_SWITCHES].attr.context_switch = true;
        streams->of[STREAM_SWITCHES].ring_size *= 4;
    }
    if (options->wall && streams->access.sees_kernel) {
        struct perf_event_attr trigger = switch_trigger(options, program);
        streams->of[STREAM_SWITCH_STACKS] = stacks(streams, options, &trigger, program);
    }
    for (StreamKind kind = 0; kind < STREAM_COUNT; kind++) {
        Stream *stream = &streams->of[kind];
        struct perf_event_attr *attr = &stream->attr;
        bool flows = kind == STREAM_SIDE_BAND || streams->sampling;
        attr->sample_type |= IDENTITY;
        attr->sample_id_all = true;
        attr->read_format = streams->access.counts_lost ? PERF_FORMAT_LOST : 0;
        attr->inherit = stream->per_task;
        attr->disabled = true;
        attr->enable_on_exec = flows && stream->per_task && streams->target == TARGET_COMMAND;
        stream->layout = perf_layout(attr, ARCH_HOST);
    }
    size_t budget = MIN(perf_ring_budget(streams->online.count), ALL_RINGS_LIMIT);
    while (ring_bytes(streams) * streams->online.count > budget && streams_shrink_a_ring(streams)) {
    }
}

bool streams_shrink_a_ring(Streams *streams) {
    Stream *fattest = nullptr;
    size_t most = 0;
    for (StreamKind kind = 0; kind < STREAM_COUNT; kind++) {
        Stream *stream = &streams->of[kind];
        size_t fat = stream->ring_size * (kind >= STREAM_SWITCH_STACKS ? 1 : STACK_RING_ADVANTAGE);
        if (stream->ring_size > least_ring_size(kind) && fat > most) {
            fattest = stream;
            most = fat;
        }
    }
    if (fattest)
        fattest->ring_size /= 2;
    return fattest;
}
