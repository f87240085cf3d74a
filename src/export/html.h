// The viewer with a profile inside it: one page that needs nothing else.
#pragma once

#include "export/export.h"
#include "report/diff.h"

[[nodiscard]] StreamExporter export_html;

// The differential flame graph and tables.
[[nodiscard]] Error *export_html_comparison(const Diff *diff, const char *path);
