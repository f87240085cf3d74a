// Whatever can be read, written in each format that is one file.
#include "export/export.h"
#include "loading.h"

static void use_profile(Profile *profile, Finder *finder) {
    // The last two write a row for each interval, which is slow for a large weight.
    static const char *const names[] = {"spoor",     "folded", "html",       "svg",     "pprof",
                                        "callgrind", "perf",   "speedscope", "sysprof", "firefox"};
    bool is_heavy = profile_total_weight(profile) / profile->recording.interval > 10000;
    for (size_t index = 0; index < COUNT_OF(names) - (is_heavy ? 2 : 0); index++)
        error_free(export_profile(profile, export_format_named(names[index]),
                                  &(ExportOptions){finder}, "/dev/null"));
}
