#include "source/perf/perf_source.h"

#include "source/perf/sampler.h"

Error *perf_source_open(const SamplingOptions *options, Source **source) {
    return sampler_open(options, nullptr, source);
}
