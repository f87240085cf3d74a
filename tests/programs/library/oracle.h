// Checks spoor_backtrace against the compiler's own unwinder and, on x86-64, against libunwind.
#pragma once

#include <spoor/spoor.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

#include "../work.h"

#ifdef WITH_LIBUNWIND
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#endif

#define EXPECT(condition)                                                                          \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: expected %s\n", __FILE__, __LINE__, #condition), _Exit(1)))

enum { ROOM = 512 };

typedef struct {
    void *frames[ROOM];
    int count;
} Stack;

#ifdef WITH_LIBUNWIND
static inline __attribute__((always_inline)) void ask_oracle(Stack *stack) {
    unw_context_t context;
    unw_cursor_t cursor;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    stack->count = 0;
    do
        unw_get_reg(&cursor, UNW_REG_IP, (unw_word_t *)&stack->frames[stack->count++]);
    while (stack->count < ROOM && unw_step(&cursor) > 0);
}
#else
static inline _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *argument) {
    Stack *stack = (Stack *)argument;
    if (stack->count == ROOM || !_Unwind_GetIP(context))
        return _URC_END_OF_STACK;
    stack->frames[stack->count++] = (void *)_Unwind_GetIP(context);
    return _URC_NO_REASON;
}

static inline __attribute__((always_inline)) void ask_oracle(Stack *stack) {
    stack->count = 0;
    _Unwind_Backtrace(note_frame, stack);
}
#endif

// The two first frames are different places in the same function.
static inline void expect_same_callers(const Stack *ours, const Stack *theirs) {
    if (ours->count == theirs->count &&
        !memcmp(ours->frames + 1, theirs->frames + 1, (ours->count - 1) * sizeof(void *)))
        return;
    for (int i = 0; i < ours->count || i < theirs->count; i++)
        fprintf(stderr, "%2d %18p %18p\n", i, i < ours->count ? ours->frames[i] : NULL,
                i < theirs->count ? theirs->frames[i] : NULL);
    _Exit(1);
}

// Whether a stack goes on to the callers of the function in which `outer` was taken.
static inline int ends_with(const Stack *stack, const Stack *outer) {
    int shared = outer->count - 1;
    return stack->count > shared && !memcmp(stack->frames + stack->count - shared,
                                            outer->frames + 1, shared * sizeof(void *));
}

// Cold and then warm, as the two take different paths.
static KEEP void check_backtrace(void) {
    Stack ours;
    Stack theirs;
    ask_oracle(&theirs);
    EXPECT(theirs.count >= 3);
    for (int turn = 0; turn < 2; turn++) {
        ours.count = spoor_backtrace(ours.frames, ROOM);
        expect_same_callers(&ours, &theirs);
        EXPECT((size_t)((char *)ours.frames[0] - (char *)check_backtrace) < 2048);
    }
}
