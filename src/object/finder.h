// Finds binaries and their debug files, and checks that each is the right build.
#pragma once

#include "object/object.h"

typedef struct {
    const char *sysroot; // another machine's files: under their paths, or anywhere by build id
    StringVector debug_folders; // searched before the system's
    bool download;              // ask debuginfod servers; their cache is used regardless
    bool show_progress;         // of downloads, on standard error
} FinderOptions;

// Counted, and safe to use from several threads.
typedef struct Finder Finder;

// Copies the options.
MUST_USE Error *finder_create(const FinderOptions *options, Finder **finder);
Finder *finder_retain(Finder *finder);
void finder_release(Finder *finder);
DEFINE_SCOPED(Finder, finder_release)

// The binary that a recording knew by this path and build id, which may be empty; failing that,
// its debug file. The error says why there is none, such as another build at that path.
MUST_USE Error *finder_find_binary(Finder *finder, const char *path, const BuildId *id,
                                   Object **object);

// The separate debug file of `object`, or NULL. A download can take long, so it must be allowed.
Object *finder_find_debug_file(Finder *finder, const Object *object, bool may_download);
