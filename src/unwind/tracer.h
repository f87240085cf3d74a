// Follows the branches of machine code, and keeps count of what happens to sp, fp and the link
// register on each path.
#pragma once

#include "unwind/code.h"

enum { PENDING_LIMIT = 48, VISITED_SLOTS = 512 };
enum { LARGEST_OFFSET = 1 << 23 };

typedef enum { FROM_NOWHERE, FROM_SP, FROM_FP, FROM_LINK } Origin;

// A register's value where the trace began, plus an offset; or the word that was at that address.
typedef struct {
    uint8_t origin;
    bool is_loaded;
    int32_t offset;
} Value;

// A register, and the first copy of it that this path put on the stack.
typedef struct {
    Value now, saved, saved_at;
} Tracked;

typedef struct {
    uint64_t pc;
    Value sp;
    Tracked fp, link;
    Value sp_at_call; // the highest at any of the path's calls
    uint64_t callee;  // of its last call
    bool just_called; // nothing but padding has come since
    bool is_doubtful, is_past_switch;
} Path;

typedef struct {
    Code *code;
    unsigned budget;
    bool is_partial; // some paths were not followed
    Path path;
    Path pending[PENDING_LIMIT];
    unsigned pending_count;
    uint32_t visited[VISITED_SLOTS]; // targets of jumps
} Tracer;

static inline bool value_equal(Value a, Value b) {
    return a.origin && a.origin == b.origin && a.is_loaded == b.is_loaded && a.offset == b.offset;
}

static inline bool is_below(Value a, Value b) {
    return a.origin && a.origin == b.origin && a.offset < b.offset;
}

static inline Value value_plus(Value value, int64_t amount) {
    int64_t offset = value.offset + amount;
    if (value.is_loaded || offset >= LARGEST_OFFSET || offset <= -LARGEST_OFFSET)
        return (Value){FROM_NOWHERE};
    return (Value){value.origin, false, (int32_t)offset};
}

static inline Value value_at(Value place) {
    bool is_below_stack = place.origin == FROM_SP && place.offset < 0;
    return is_below_stack ? (Value){FROM_NOWHERE} : (Value){place.origin, true, place.offset};
}

// `after_call` says that `pc` is a return address.
void tracer_init(Tracer *tracer, Code *code, uint64_t pc, bool after_call);
// Moves on past `instruction`, or to another path if that ends this one. False when none is left.
bool tracer_advance(Tracer *tracer, const Instruction *instruction);
