// Steps through code that has no unwind data.
#pragma once

#include "unwind/walk.h"

StackEnd fallback_step(Walk *walk);
