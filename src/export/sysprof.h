// A Sysprof capture that holds all its names, and so needs no binaries.
#pragma once

#include "export/export.h"

StreamExporter export_sysprof;
