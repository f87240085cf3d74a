#include "cli/finding.h"

#include <unistd.h>

const Option finding_options[] = {
    {0, "sysroot", "DIR",
     "find another machine's binaries in DIR, under their paths or anywhere by build id",
     parse_text, offsetof(FinderOptions, sysroot)},
    {0, "debug-dir", "DIR", "look for debug files in DIR too; may be repeated", parse_texts,
     offsetof(FinderOptions, debug_folders)},
    {0, "debuginfod", nullptr, "download debug files from the servers in DEBUGINFOD_URLS",
     parse_flag, offsetof(FinderOptions, download)},
    {},
};

Error *cli_create_finder(const FinderOptions *options, Finder **finder) {
    FinderOptions own = *options;
    own.show_progress = isatty(STDERR_FILENO);
    own.keeps_sections = true;
    return finder_create(&own, finder);
}
