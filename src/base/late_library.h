// Calls into shared libraries that few runs need, and that would slow the start of every run.
#pragma once

#include <dlfcn.h>

#include "base/error.h"

// For a library that `late_library_check` has accepted.
#define LATE(soname, function) ((typeof(function) *)dlsym(dlopen(soname, RTLD_LAZY), #function))

[[nodiscard]] static inline Error *late_library_check(const char *soname, const char *package) {
    return dlopen(soname, RTLD_LAZY) ? nullptr
                                     : error_new("cannot load %s; install %s", soname, package);
}

// The same for those that the static program has inside it.
#ifdef SPOOR_STATIC
#define BUNDLED(soname, function) function
#define BUNDLED_CHECK(soname, package) ((Error *)nullptr)
#else
#define BUNDLED LATE
#define BUNDLED_CHECK late_library_check
#endif
