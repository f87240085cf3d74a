// perf.data as a source: file, pipe and folder form, compressed or not.
#pragma once

#include "source/source.h"

bool perf_data_recognize(Bytes start);
// For the folder form, `input` is the file "data" in it.
FileSourceOpen perf_data_open;
