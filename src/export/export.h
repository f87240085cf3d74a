// The output formats. Each has one file in this folder, and one row in export.c.
#pragma once

#include <stdio.h>

#include "object/finder.h"
#include "profile/profile.h"

typedef struct {
    bool wanted;
    StringVector maps; // as for source_files_create
} SourceOptions;

typedef struct {
    Finder *finder; // for formats that need the binaries
    SourceOptions source;
    void (*say)(const char *format, ...) PRINTF_LIKE(1, 2); // tells the user what was embedded
    bool keep_old; // in a folder, an earlier file of the same name becomes NAME.old
} ExportOptions;

// Streams the profile to `out`. The caller checks the stream for failed writes.
typedef Error *StreamExporter(const Profile *profile, const ExportOptions *options, FILE *out);
// Makes the folder if it is not there.
typedef Error *FolderExporter(const Profile *profile, const ExportOptions *options,
                              const char *folder);

typedef struct {
    const char *name;
    const char *endings[4]; // of file names
    const char *beginning;  // of a name with no known ending, as in callgrind.out.PID
    bool binary;            // not for a terminal
    StreamExporter *to_stream;
    FolderExporter *to_folder;
} ExportFormat;

// These two give null if there is none.
const ExportFormat *export_format_named(const char *name);
const ExportFormat *export_format_of_path(const char *path);
// By `name`, or if that is null by the ending of `path`.
[[nodiscard]] Error *export_find_format(const char *name, const char *path,
                                        const ExportFormat **format);
// `path` appears only once it is complete; "-" is standard output.
[[nodiscard]] Error *export_profile(const Profile *profile, const ExportFormat *format,
                                    const ExportOptions *options, const char *path);
