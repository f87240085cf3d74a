// What can be profiled on this machine with our rights, found by trying.
#pragma once

#include <stdio.h>

#include "object/finder.h"

// Prints the findings. It samples nothing but a child of its own, and fails if no source works.
[[nodiscard]] Error *doctor_examine(Finder *finder, FILE *out);
