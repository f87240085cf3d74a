// Whatever can be read, written in each of other tools' formats.
#include "export/export.h"
#include "record/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    SCOPED(finder_release_scoped) Finder *finder = NULL;
    error_free(finder_create(&(FinderOptions){.sysroot = "tests/data"}, &finder));
    SCOPED(input_deinit) Input input;
    input_init_bytes(&input, "input", (Bytes){data, size});
    SCOPED_PROFILE Profile *profile = NULL;
    error_free(load_input(&input, &(LoadOptions){.pipeline = {finder, 64}}, &profile));
    if (!profile)
        return 0;
    // The last two write a row for each interval, which is slow for a large weight.
    static const char *const names[] = {"pprof",      "callgrind", "perf",
                                        "speedscope", "sysprof",   "firefox"};
    bool is_heavy = profile_total_weight(profile) / profile->recording.interval > 10000;
    for (size_t index = 0; index < COUNT_OF(names) - (is_heavy ? 2 : 0); index++) {
        const ExportFormat *format;
        error_free(export_find_format(names[index], "", &format));
        error_free(export_profile(profile, format, &(ExportOptions){finder}, "/dev/null"));
    }
    return 0;
}
