// The BPF program's records as events, and what unwinding them teaches it.
#pragma once

#include "source/bpf/shared.h"
#include "source/perf/decode.h"

DecodedKind stack_record_decode(const StackRecord *record, DecodedRecord *decoded);
// `hint` is the slot of the record's thread.
void stack_record_learn(const StackRecord *record, const UnwindResult *walk, size_t stack_limit,
                        StackHint *hint);
