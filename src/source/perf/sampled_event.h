// The event that triggers samples, from its name.
#pragma once

#include "source/perf/access.h"
#include "source/source.h"

typedef struct {
    const char *name;
    struct perf_event_attr attr; // what to count, and how often to sample it
    bool is_clock;
    bool is_raw_code;     // given as a number, and so meant for every kind of core
    U32Vector pmu_of_cpu; // empty unless the CPUs are of several kinds
} SampledEvent;

[[nodiscard]] Error *sampled_event_init(SampledEvent *event, const SamplingOptions *options);
void sampled_event_deinit(SampledEvent *event);

#define PMU_FOLDER "/sys/bus/event_source/devices"

// Learns which PMU serves each CPU that is online now, from a folder like PMU_FOLDER.
void sampled_event_find_pmus(SampledEvent *event, const char *folder);
// Points `attr`, which is made from the event's, at this CPU's PMU. False if the event exists only
// on another kind of core.
bool sampled_event_aim(const SampledEvent *event, uint32_t cpu, struct perf_event_attr *attr);
