// The text of the source files that a profile names.
//
// A profile is not trusted, so a file is read only if the matching binary's own debug info names
// it, or if it lies under the current folder or the target of a source map.
#pragma once

#include "object/finder.h"
#include "profile/profile.h"

typedef struct {
    char *path;         // where it was found, with symlinks resolved
    StringVector lines; // line 1 first; UTF-8 that is safe on a terminal, with tabs expanded
    bool changed;       // since the recording, so its lines may have moved
    Arena storage;
} SourceText;

void source_text_deinit(SourceText *text);

typedef struct SourceFiles SourceFiles;

// Each of `maps` is "OLD=NEW": paths that start with the folder OLD are looked for under NEW.
// All three must outlive the result.
[[nodiscard]] Error *source_files_create(const Profile *profile, Finder *finder,
                                         const StringVector *maps, SourceFiles **files);
void source_files_destroy(SourceFiles *files);
DEFINE_SCOPED(SourceFiles, source_files_destroy)

// `file` is a Call's. The error says why there is no text, and leaves `text` empty.
[[nodiscard]] Error *source_files_read(SourceFiles *files, uint32_t file, SourceText *text);
