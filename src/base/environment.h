// Our own environment.
#pragma once

#include <stdlib.h>

// NULL if the variable is unset or empty.
static inline const char *environment_value(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}
