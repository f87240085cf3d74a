// Time off the CPU, for --wall. Switch records say exactly how long a thread was off; the stack to
// charge is one noted as it left, or else read through /proc while it sleeps.
#pragma once

#include "base/map.h"
#include "source/event.h"

typedef struct {
    const EventSink *sink;
    uint64_t interval;
    size_t stack_limit;
    bool has_switch_stacks;
    bool counting;
    Map threads;
    U32Vector foreseen; // tids
    U32Vector unseen;   // tids of sleepers whose stacks are wanted, oldest first
    uint64_t next_look, last_unseen;
} Wall;

void wall_deinit(Wall *wall);

// Takes every event before the sink has it. False if the event should be dropped.
bool wall_admit(Wall *wall, const Event *event);
// Takes a sample once the sink has it.
void wall_sampled(Wall *wall, const Event *sample);

// A batch of switches is foreseen, then wall_weigh_wakeups is called, and then they are applied.
void wall_foresee(Wall *wall, const Event *change);
void wall_weigh_wakeups(Wall *wall, uint64_t time);
void wall_switch(Wall *wall, const Event *change);

// Reads some sleepers' stacks, and gives the time at which it wants to be called again.
uint64_t wall_look(Wall *wall, uint64_t time);
// Charges those that are still off the CPU.
void wall_charge_all(Wall *wall, uint64_t time);
// Starts or restarts counting, from the threads' states in /proc.
void wall_start(Wall *wall, uint64_t time);
void wall_stop(Wall *wall, uint64_t time);
