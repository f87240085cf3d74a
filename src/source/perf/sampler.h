// A live source on the kernel's perf events: all of `perf`, and all of `bpf` but its program.
#pragma once

#include "source/perf/decode.h"
#include "source/source.h"

// A BPF program that takes the samples, and writes them to rings of its own.
typedef struct SampleProgram SampleProgram;
struct SampleProgram {
    int fd;
    VECTOR(int) rings;
    size_t ring_size, largest_record;
    // A weight of 0 marks the stack of a thread that is leaving the CPU.
    DecodedKind (*decode)(Bytes record, DecodedRecord *decoded);
    // Tells how unwinding the record went. True if the thread's copies rest on what was learnt.
    bool (*learn)(SampleProgram *program, Bytes record, const UnwindResult *walk);
    uint64_t (*count_lost)(SampleProgram *program);
    void (*destroy)(SampleProgram *program);
};

// Takes over `program`, which may be null. A target that runs already is sampled from the first
// poll on, once its processes are described: no ring would last as long as that can take.
[[nodiscard]] Error *sampler_open(const SamplingOptions *options, SampleProgram *program,
                                  Source **source);
