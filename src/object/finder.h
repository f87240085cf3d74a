// Finds binaries and their debug files, and checks that each is the right build.
#pragma once

#include "object/object.h"

typedef struct {
    const char *sysroot; // another machine's files: under their paths, or anywhere by build id
    StringVector debug_folders; // searched before the system's
    bool download;              // ask debuginfod servers; their cache is used regardless
    bool show_progress;         // of downloads, on standard error
    bool keeps_sections;        // in the user's cache, once they are inflated
} FinderOptions;

// Counted, and safe to use from several threads.
typedef struct Finder Finder;

// Copies the options.
[[nodiscard]] Error *finder_create(const FinderOptions *options, Finder **finder);
Finder *finder_retain(Finder *finder);
void finder_release(Finder *finder);
DEFINE_SCOPED(Finder, finder_release)

// The binary that a recording knew by this path and build id, which may be empty; failing that,
// its debug file. The error says why there is none, such as another build at that path.
[[nodiscard]] Error *finder_find_binary(Finder *finder, const char *path, const BuildId *id,
                                        Object **object);

// The absolute path of an object that this found, as a new string, or null if it is no file.
char *finder_path_of(const Finder *finder, const Object *object);

// The separate debug file of `object`, or null. A download can take long, so it must be allowed.
Object *finder_find_debug_file(Finder *finder, const Object *object, bool may_download);

// The folder in which inflated sections are kept, or null.
const char *finder_section_cache(const Finder *finder);

// Whether a server took too long, after which no more downloads were tried.
bool finder_gave_up_downloading(const Finder *finder);

// Whether a file is the one that is looked for.
typedef bool FileTest(const Object *candidate, const void *wanted);

// A file that `object` names, as its dwz or split DWARF file: at `path`, which may be relative to
// the object's folder, or under its base name beside the object or in a debug folder. Or null.
Object *finder_find_named(Finder *finder, const Object *object, const char *path, FileTest *test,
                          const void *wanted);
// The file of DWARF that dwz has moved out of `object`, or null.
Object *finder_find_supplement(Finder *finder, const Object *object, const char *path,
                               const BuildId *id);

// Where `perf record` keeps its copy of a build's "elf", "kallsyms" and so on; null without a home.
char *finder_perf_cache_path(const BuildId *id, const char *kind);
