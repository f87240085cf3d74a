#include "source/perf/sampler.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "source/perf/census.h"
#include "source/perf/streams.h"
#include "source/perf/wall.h"

// Rings wake us when they fill; these are for those that fill slowly. Each wake-up finds the caches
// cold, but a walk that goes wrong may teach us something, and JIT code is best read soon.
constexpr uint64_t SETTLED_WAIT = 250 * MILLISECOND;
constexpr uint64_t UNSETTLED_WAIT = 50 * MILLISECOND;
// Side-band records come in bursts, which need not wake us one by one.
constexpr uint64_t SHORTEST_QUIET = MILLISECOND;
constexpr uint64_t LONGEST_QUIET = 4 * MILLISECOND;
constexpr uint64_t RETRY_WAIT = 100 * MICROSECOND;

typedef struct {
    Source source;
    Streams streams;
    Census census;
    SampleProgram *program;
    Wall wall;
    const EventSink *sink;
    EventSink through_wall;
    bool lost_switches, missed_a_cpu;
    bool begun, paused, stopped;
    bool settled;  // no walk of the last drain broke, or needed a guess or a hint
    uint64_t time; // of the last event
    uint64_t next_drain, next_chores;
    uint64_t quiet_time, quiet_until;
    uint64_t lost_in_rings, lost_in_program; // as far as told
    Map chosen_events;                       // by thread and ring, where events may be doubled
} Sampler;

static const UnwindResult *deliver_through_wall(void *context, const Event *event) {
    Wall *wall = context;
    if (!wall_admit(wall, event))
        return nullptr;
    return sink_deliver(wall->sink, event);
}

static void tell_lost(Sampler *sampler, EventKind kind, uint64_t *told, uint64_t total) {
    if (total <= *told)
        return;
    sink_deliver(sampler->sink, &(Event){kind, .time = sampler->time, .count = total - *told});
    *told = total;
}

// Of two events that watch one thread on one CPU, the first to be heard from counts.
static bool is_duplicate(Sampler *sampler, const Ring *ring, Bytes record, const Event *event) {
    if (LIKELY(!sampler->streams.may_duplicate) || !ring->layout)
        return false;
    pid_t writer = event->kind == EVENT_FORK ? event->fork.parent_tid : event->tid;
    uint32_t ring_index = (uint32_t)(ring - sampler->streams.rings.rings.items);
    uint64_t id = perf_record_id(ring->layout, record);
    uint64_t *chosen = map_at(&sampler->chosen_events, pair_key((uint32_t)writer, ring_index));
    *chosen = *chosen ? *chosen : id + 1;
    return *chosen != id + 1;
}

static void handle_task_event(Sampler *sampler, const Ring *ring, Bytes record, Event *event) {
    if (ring->tag == STREAM_SWITCH_STACKS)
        event->sample.weight = 0;
    const UnwindResult *walk = sink_deliver(sampler->sink, event);
    // Only a program can copy more next time.
    sampler->settled &= walk && walk->end != END_BROKEN &&
                        (walk->end != END_TRUNCATED || ring->layout) &&
                        !(walk->flags & (FRAME_GUESSED | FRAME_BY_POINTER));
    if (walk && !ring->layout)
        sampler->settled &= !sampler->program->learn(sampler->program, record, walk);
    if (event->kind == EVENT_SAMPLE && sampler->wall.counting)
        wall_sampled(&sampler->wall, event);
    if (event->kind == EVENT_FORK)
        census_complete_fork(&sampler->census, event, sampler->sink);
}

static void handle_record(void *context, const Ring *ring, Bytes record) {
    Sampler *sampler = context;
    DecodedRecord decoded;
    Event *event = &decoded.event;
    DecodedKind kind = ring->layout ? perf_decode(ring->layout, record, &decoded)
                                    : sampler->program->decode(record, &decoded);
    if (kind != DECODED_EVENT && kind != DECODED_SWITCH)
        return;
    event->time = sampler->time = MAX(sampler->time, event->time);
    if (event->kind == EVENT_LOST) {
        sampler->lost_switches |= ring->tag == STREAM_SWITCHES || ring->tag == STREAM_SIDE_BAND;
        tell_lost(sampler, ring->tag == STREAM_SIDE_BAND ? EVENT_LOST : EVENT_LOST_SAMPLES,
                  &sampler->lost_in_rings, sampler->lost_in_rings + event->count);
    } else if (event->kind == EVENT_THROTTLED || event->kind == EVENT_KERNEL_CODE) {
        sink_deliver(sampler->sink, event);
    } else if (!is_duplicate(sampler, ring, record, event) &&
               census_admit(&sampler->census, event, sampler->sink)) {
        if (kind == DECODED_SWITCH)
            wall_switch(&sampler->wall, event);
        else
            handle_task_event(sampler, ring, record, event);
    }
    // The kernel tells of a loss only ahead of the next record, but the maps are needed now.
    if (ring->tag == STREAM_SIDE_BAND && ring->at == ring->end && ring->room < PATH_MAX)
        sink_deliver(sampler->sink, &(Event){EVENT_LOST, .time = sampler->time});
}

static void foresee_switch(void *context, const Ring *ring, Bytes record) {
    Sampler *sampler = context;
    DecodedRecord decoded;
    if (perf_decode(ring->layout, record, &decoded) == DECODED_SWITCH &&
        !is_duplicate(sampler, ring, record, &decoded.event))
        wall_foresee(&sampler->wall, &decoded.event);
}

static void drain(Sampler *sampler) {
    RingSet *rings = &sampler->streams.rings;
    Wall *wall = &sampler->wall;
    uint64_t now = clock_now();
    sampler->settled = true;
    ring_set_catch_up(rings);
    if (wall->counting) {
        ring_set_preview(rings, STREAM_SWITCHES, now, foresee_switch, sampler);
        wall_weigh_wakeups(wall, now);
    }
    if (!ring_set_consume(rings, now, handle_record, sampler)) {
        sampler->next_drain = now + RETRY_WAIT;
        return;
    }
    sampler->time = now;
    if (sampler->program)
        tell_lost(sampler, EVENT_LOST_SAMPLES, &sampler->lost_in_program,
                  sampler->program->count_lost(sampler->program));
    if (wall->counting && sampler->lost_switches)
        wall_start(wall, now);
    sampler->lost_switches = false;
    uint64_t next_look = wall_look(wall, now);
    sampler->next_drain = MIN(now + (sampler->settled ? SETTLED_WAIT : UNSETTLED_WAIT), next_look);
}

static Error *start_sampling(Sampler *sampler) {
    drain(sampler);
    TRY(streams_set_sampling(&sampler->streams, true));
    if (sampler->source.recording.wall)
        wall_start(&sampler->wall, clock_now());
    sampler->next_drain = 0;
    return nullptr;
}

static Error *begin(Sampler *sampler, const EventSink *sink) {
    sampler->wall.sink = sink;
    sampler->sink = sampler->source.recording.wall ? &sampler->through_wall : sink;
    if (sampler->begun)
        return nullptr;
    sampler->begun = true;
    TRY(census_take(&sampler->census, sampler->time, sampler->sink));
    return sampler->paused || sampler->streams.sampling ? nullptr : start_sampling(sampler);
}

static void clear_poll_set(int set) {
    struct epoll_event ready[64];
    while (epoll_wait(set, ready, COUNT_OF(ready), 0) == COUNT_OF(ready)) {
    }
}

static Error *wait_for_records(Sampler *sampler, int wake_fd, uint64_t deadline) {
    uint64_t now = clock_now();
    bool quiet = now < sampler->quiet_until;
    deadline = MIN(deadline, sampler->next_drain);
    deadline = quiet ? MIN(deadline, sampler->quiet_until) : deadline;
    struct pollfd fds[] = {{quiet ? -1 : sampler->streams.side_band_poll, POLLIN},
                           {sampler->streams.flood_poll, POLLIN},
                           {sampler->census.exits, POLLIN},
                           {wake_fd, POLLIN}};
    struct timespec timeout = timespec_of(deadline > now ? deadline - now : 0);
    if (ppoll(fds, COUNT_OF(fds), &timeout, nullptr) < 0 && errno != EINTR)
        return error_system(errno, "cannot wait for samples");
    if (fds[0].revents)
        sampler->quiet_until = clock_now() + sampler->quiet_time;
    if (fds[1].revents)
        clear_poll_set(fds[1].fd);
    if (fds[2].revents)
        sampler->source.ended = census_all_gone(&sampler->census);
    return nullptr;
}

static Error *do_chores(Sampler *sampler) {
    uint64_t now = clock_now();
    if (now < sampler->next_chores)
        return nullptr;
    sampler->next_chores = now + SECOND;
    map_clear(&sampler->chosen_events);
    wall_charge_all(&sampler->wall, sampler->time);
    bool missed = false;
    TRY(streams_follow_cpus(&sampler->streams, &missed));
    if (missed && !sampler->missed_a_cpu)
        sink_note(sampler->sink, "a CPU came online during the recording, and was not sampled");
    sampler->missed_a_cpu |= missed;
    return nullptr;
}

static Error *sampler_poll(Source *source, const EventSink *sink, int wake_fd, uint64_t deadline) {
    Sampler *sampler = CONTAINER_OF(source, Sampler, source);
    TRY(begin(sampler, sink));
    TRY(wait_for_records(sampler, wake_fd, deadline));
    drain(sampler);
    return do_chores(sampler);
}

static Error *sampler_set_paused(Source *source, const EventSink *sink, bool paused) {
    Sampler *sampler = CONTAINER_OF(source, Sampler, source);
    TRY(begin(sampler, sink));
    if (paused == sampler->paused || sampler->stopped)
        return nullptr;
    sampler->paused = paused;
    if (!paused)
        return start_sampling(sampler);
    TRY(streams_set_sampling(&sampler->streams, false));
    drain(sampler);
    wall_stop(&sampler->wall, sampler->time);
    return nullptr;
}

static Error *sampler_stop(Source *source, const EventSink *sink) {
    Sampler *sampler = CONTAINER_OF(source, Sampler, source);
    TRY(sampler_set_paused(source, sink, true));
    sampler->stopped = true;
    // A ring tells of a loss only ahead of its next record, which may never have come.
    uint64_t lost = 0;
    TRY(streams_close(&sampler->streams, &lost));
    drain(sampler);
    tell_lost(sampler, EVENT_LOST_SAMPLES, &sampler->lost_in_rings, lost);
    return nullptr;
}

static void sampler_destroy(Source *source) {
    Sampler *sampler = CONTAINER_OF(source, Sampler, source);
    if (sampler->source.live)
        streams_deinit(&sampler->streams);
    if (sampler->program)
        sampler->program->destroy(sampler->program);
    wall_deinit(&sampler->wall);
    census_deinit(&sampler->census);
    map_deinit(&sampler->chosen_events);
    free(sampler);
}

static void sampler_catch_up(Source *source, const EventSink *sink) {
    Sampler *sampler = CONTAINER_OF(source, Sampler, source);
    sampler->wall.sink = sink;
    wall_charge_all(&sampler->wall, sampler->time);
}

static const SourceOps sampler_ops = {sampler_poll, sampler_set_paused, sampler_stop,
                                      sampler_destroy, .catch_up = sampler_catch_up};

Error *sampler_open(const SamplingOptions *options, SampleProgram *program, Source **source) {
    Sampler *sampler = NEW(Sampler);
    SCOPED(source_destroy_scoped) Source *made = &sampler->source;
    *made = (Source){.ops = &sampler_ops, .kernel = {.is_running = true}};
    sampler->program = program;
    sampler->paused = options->paused;
    sampler->time = clock_now();
    sampler->next_chores = sampler->time + SECOND;
    sampler->quiet_time = MIN(MAX(SECOND / options->frequency, SHORTEST_QUIET), LONGEST_QUIET);
    TRY(census_init(&sampler->census, options));
    made->live = true;
    TRY(streams_init(&sampler->streams, options, program ? program->fd : -1));
    for (size_t i = 0; program && i < program->rings.count; i++)
        TRY(streams_add_ring(&sampler->streams, program->rings.items[i], program->ring_size,
                             program->largest_record));

    const SampledEvent *event = &sampler->streams.event;
    made->recording = (Recording){.source = program ? "bpf" : "perf",
                                  .event = event->name,
                                  .unit = event->is_clock ? UNIT_NANOSECONDS : UNIT_EVENTS,
                                  .wall = options->wall,
                                  .interval = event->attr.freq ? 0 : event->attr.sample_period};
    sampler->wall = (Wall){.interval = made->recording.interval,
                           .stack_limit = options->stack_limit,
                           .has_switch_stacks = sampler->streams.of[STREAM_SWITCH_STACKS].used,
                           .counting = options->wall && sampler->streams.sampling};
    sampler->through_wall = (EventSink){deliver_through_wall, &sampler->wall};
    *source = TAKE(made);
    return nullptr;
}
