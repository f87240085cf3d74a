// A static flame graph, for where scripts do not run: READMEs and tickets.
#pragma once

#include "export/export.h"

[[nodiscard]] StreamExporter export_svg;
