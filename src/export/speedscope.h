// speedscope's JSON, with one sampled profile for each thread.
#pragma once

#include "export/export.h"

StreamExporter export_speedscope;
