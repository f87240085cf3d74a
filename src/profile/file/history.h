// What the writer and the reader of a .spoor file both remember of earlier rows, so that a row is
// stored as its difference from what they expect.
#pragma once

#include "base/clock.h"
#include "profile/profile.h"

// How a stack node names its frame.
enum { CODE_NEXT_FRAME, CODE_SPELLED_OUT, CODE_RECENT, RECENT_CALLEES = 8 };

// A sample's first byte: its end and its state in two bits each, and which details follow.
enum { HAS_THREAD = 0x10, HAS_CPU = 0x20, HAS_WEIGHT = 0x40, HAS_FLAGS = 0x80 };

// The frames last seen directly under a frame, the latest first.
typedef struct {
    uint32_t frames[RECENT_CALLEES];
} RecentCallees;

typedef struct {
    uint64_t time; // in microseconds; 0 before the first sample
    uint64_t weight;
    uint16_t cpu;
} ThreadHistory;

typedef struct {
    U64Vector address_in_module;
    VECTOR(RecentCallees) callees; // by frame
    VECTOR(ThreadHistory) threads;
    Mapping mapping;
    uint64_t process_time;
    uint32_t highest_frame, highest_stack;
    uint32_t thread;
    ThreadHistory sample; // of any thread
} StackHistory;

typedef struct {
    VECTOR(Call) call_of_function; // the latest
    uint32_t frame, highest_function, highest_text;
} NameHistory;

static inline void stack_history_deinit(StackHistory *history) {
    VECTOR_FREE(&history->address_in_module);
    VECTOR_FREE(&history->callees);
    VECTOR_FREE(&history->threads);
}

static inline void name_history_deinit(NameHistory *history) {
    VECTOR_FREE(&history->call_of_function);
}

// Moves `frame` to the front from `position`, which is the last one if it was not there.
static inline void history_note_callee(StackHistory *history, RecentCallees *recent,
                                       size_t position, uint32_t frame) {
    for (; position > 0; position--)
        recent->frames[position] = recent->frames[position - 1];
    recent->frames[0] = frame;
    history->highest_frame = MAX(history->highest_frame, frame);
}

// A thread's first sample is expected to be like the latest of any thread.
static inline ThreadHistory history_expect(const StackHistory *history, uint32_t thread) {
    const ThreadHistory *own = &history->threads.items[thread];
    return own->time ? *own : history->sample;
}

// A thread that keeps running is sampled again once it has run for the sample's weight.
static inline uint64_t history_expect_time(const ThreadHistory *before, WeightUnit unit,
                                           uint64_t weight) {
    return before->time + (unit == UNIT_NANOSECONDS ? weight / MICROSECOND : 0);
}

static inline void history_note_sample(StackHistory *history, const Sample *sample) {
    history->sample = (ThreadHistory){sample->time / MICROSECOND, sample->weight, sample->cpu};
    history->threads.items[sample->thread] = history->sample;
    history->thread = sample->thread;
    history->highest_stack = MAX(history->highest_stack, sample->stack);
}

// A function's first call is expected where the function is declared.
static inline Call *history_call(NameHistory *history, const Names *names, uint32_t function) {
    VECTOR_EXTEND_TO(&history->call_of_function, (size_t)function + 1);
    Call *call = &history->call_of_function.items[function];
    const Function *declared = &names->functions.items[function];
    if (!call->function)
        *call = (Call){function, declared->file, declared->line};
    return call;
}
