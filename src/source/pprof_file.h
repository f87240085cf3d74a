// pprof profiles, gzipped or not. `event` picks the column of values, by its type's name.
#pragma once

#include "source/source.h"

bool pprof_file_recognize(Bytes start);
ProfileReader pprof_file_read;
