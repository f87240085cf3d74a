// Keeps a command off the terminal while the live view has it, and shows its output afterwards.
#pragma once

#include <stdio.h>

#include "base/error.h"

typedef struct {
    int saved[3]; // our standard streams meanwhile, or 0 for one that was left alone
    FILE *file;
} HeldOutput;

// Between these two, start the command. Of the standard streams that are terminals, input becomes
// empty and the others go to a temporary file.
[[nodiscard]] Error *held_output_begin(HeldOutput *held);
void held_output_end(HeldOutput *held);

// Prints what the command has written.
void held_output_deinit(HeldOutput *held);
