// pprof's gzipped protocol buffer. Samples are summed by thread, stack and state.
#pragma once

#include "export/export.h"

// Needs no options, and `out` need not have a descriptor.
StreamExporter export_pprof;
