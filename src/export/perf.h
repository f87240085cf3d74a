// A perf.data file with ready call chains. perf takes the names from the binaries.
#pragma once

#include "export/export.h"

StreamExporter export_perf;
