// How far a recording can be trusted, in one line.
#pragma once

#include "report/screen.h"

// The CPU time that the kernel charged the target and no sample stands for.
uint64_t health_unseen_cpu(const Profile *profile);
// Whether the kernel's account can be held against the samples at all.
bool health_has_account(const Profile *profile);
// Whether enough was lost, cut or unseen to mislead.
bool health_is_worrying(const Profile *profile);

// "7,012 samples, 99.9% whole, 0 lost, 3 ms of CPU time unseen, source bpf". Raw text.
ALLOCATES char *health_describe(const Profile *profile);
void health_print(const Screen *screen, const Profile *profile);
// With its count if that is over 1. Raw text.
ALLOCATES char *note_describe(const Note *note);

// "split: 1.02 s of CPU time in 1.03 s", with the states of a wall-clock profile. Raw text.
ALLOCATES char *health_describe_total(const Profile *profile);
void health_print_total(const Screen *screen, const Profile *profile);
