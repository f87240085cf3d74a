// Every kind of profile that spoor reads, and then what any reading command does with it.
#include "profile/merge.h"
#include "record/load.h"
#include "report/paths.h"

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
    SCOPED(paths_deinit) Paths paths;
    paths_init(&paths, profile);
    SCOPED(merger_deinit) Merger merger;
    merger_init(&merger);
    error_free(merger_add(&merger, profile));
    return 0;
}
