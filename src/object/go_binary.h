// Finds the Go runtime's table in a binary.
#pragma once

#include "object/object.h"
#include "unwind/go_table.h"

// False, and quickly so, unless Go built the binary. The table points into the object.
bool object_go_table(const Object *object, GoTable *table);
