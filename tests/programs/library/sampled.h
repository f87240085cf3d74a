// What sampled.c sends to saved.c.
#pragma once

#include <stdint.h>
#include <stdio.h>

typedef struct {
    uint64_t pc, sp, fp, size;
    char stack[8192];
} Snapshot;

// A register that calls preserve, and what it holds in the third frame.
#ifdef __x86_64__
#define MARKED_REGISTER "r13"
enum { MARKED_NUMBER = 13 };
#else
#define MARKED_REGISTER "x21"
enum { MARKED_NUMBER = 21 };
#endif
enum { MARK = 0x5eed };
