// Inlined functions that several units share.
#pragma once

#include "work.h"

static volatile long counter;

static inline __attribute__((always_inline)) void inner(long turns) {
    for (long turn = 0; turn < turns; turn++)
        counter += turn;
}

static inline __attribute__((always_inline)) void middle(long turns) {
    inner(turns);
    counter++;
}
