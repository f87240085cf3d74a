// Our own environment.
#pragma once

#include <stdlib.h>

// null if the variable is unset or empty.
static inline const char *environment_value(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : nullptr;
}
