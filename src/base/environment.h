// Our own environment.
#pragma once

#include "base/memory.h"

// null if the variable is unset or empty.
static inline const char *environment_value(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : nullptr;
}

// Where the user's programs keep a cache of this name, as a new string; null without a home.
static inline char *environment_cache_path(const char *name) {
    const char *caches = environment_value("XDG_CACHE_HOME");
    const char *home = environment_value("HOME");
    return caches ? memory_printf("%s/%s", caches, name)
           : home ? memory_printf("%s/.cache/%s", home, name)
                  : nullptr;
}
