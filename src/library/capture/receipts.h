// A library with no build id may be unloaded, and another take its place with no sign of that. So
// each of its cached rules has a receipt, which tells the unwind data that the rule came from, and
// counts only while that data is unchanged. Async-signal-safe.
#pragma once

#include "base/common.h"

// `segment` is the one with the library's .eh_frame, and `fde` an address in it.
void receipt_put(Bytes segment, uint64_t fde, uint64_t key, uint64_t rule);
bool receipt_holds(Bytes segment, uint64_t key, uint64_t rule);
