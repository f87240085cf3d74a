// The sampler's health and cost in Prometheus's text format.
#pragma once

#include "serve/windows.h"

void metrics_print(FILE *out, const WindowTotals *totals);
