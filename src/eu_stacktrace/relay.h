// Copies a Sysprof capture frame by frame, with each raw stack turned into a sample.
#pragma once

#include <stdio.h>

#include "source/sysprof/capture.h"

typedef struct {
    FILE *out;
    Buffer frame;
    U64Vector addresses;
    bool has_mark[END_COUNT];
} Relay;

void relay_deinit(Relay *relay);
void relay_header(Relay *relay, const SysprofReader *reader);
// Its context is the relay.
SysprofObserver relay_frame;
