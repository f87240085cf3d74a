// The event that triggers samples, from its name.
#pragma once

#include "source/perf/access.h"
#include "source/source.h"

typedef struct {
    const char *name;
    struct perf_event_attr attr; // what to count, and how often to sample it
    bool is_clock;
    U32Vector pmu_of_cpu; // empty unless the CPUs are of several kinds
} SampledEvent;

MUST_USE Error *sampled_event_init(SampledEvent *event, const SamplingOptions *options);
void sampled_event_deinit(SampledEvent *event);

// Learns which PMU serves each CPU from a folder like /sys/bus/event_source/devices.
void sampled_event_find_pmus(SampledEvent *event, const char *folder);
// Points `attr`, which is made from the event's, at this CPU's PMU.
void sampled_event_aim(const SampledEvent *event, uint32_t cpu, struct perf_event_attr *attr);
