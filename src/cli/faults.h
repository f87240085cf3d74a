// Survives a mapped file that is truncated under us.
#pragma once

#include "base/common.h"

// From here on, the part of a file that has gone reads as zeros, which every parser takes for
// damage, instead of killing us with SIGBUS.
void faults_survive_truncation(void);
bool faults_saw_truncation(void);
