// For the targets that start from a profile of any kind.
#pragma once

#include "record/load.h"

// The target's own part, which gets every input that can be read.
static void use_profile(Profile *profile, Finder *finder);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    SCOPED(finder_release_scoped) Finder *finder = nullptr;
    if (finder_create(&(FinderOptions){.sysroot = "tests/data"}, &finder))
        abort();
    SCOPED(input_deinit) Input input;
    input_init_bytes(&input, "input", (Bytes){data, size});
    SCOPED_PROFILE Profile *profile = nullptr;
    error_free(load_input(&input, &(LoadOptions){.pipeline = {finder, 64}}, &profile));
    if (profile)
        use_profile(profile, finder);
    return 0;
}
