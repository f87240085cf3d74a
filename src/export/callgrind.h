// Callgrind's text format, for KCachegrind and callgrind_annotate.
#pragma once

#include "export/export.h"

// Needs no options.
StreamExporter export_callgrind;
