// The Firefox Profiler's Gecko format, version 24, which the viewer upgrades as it loads.
#pragma once

#include "export/export.h"

StreamExporter export_firefox;
