// The `perf` source: the kernel copies a window of up to 64 KiB of stack with each sample.
#pragma once

#include "source/source.h"

LiveSourceOpen perf_source_open;
