#include "record/ready_chains.h"

static const char *real_function(const Profile *profile, uint32_t stack) {
    size_t depth;
    const Call *calls = profile_calls(profile, profile->stacks.items[stack].frame, &depth);
    return names_function(&profile->names, calls[depth - 1].function);
}

static bool starts_threads(const char *name) {
    static const char *const starters[] = {
        "_start",       "__libc_start_main", "__libc_start_call_main", "libc_start_main_stage2",
        "start_thread", "runtime.goexit",    "runtime.mstart",         "main"};
    for (size_t index = 0; index < COUNT_OF(starters); index++) {
        if (strcmp(name, starters[index]) == 0)
            return true;
    }
    return false;
}

static bool is_in_doubt(const Sample *sample) {
    return (sample->flags & SAMPLE_READY_CHAIN) && sample->end == END_BROKEN;
}

void ready_chains_judge(Profile *profile) {
    bool any = false;
    VECTOR_FOR_EACH(sample, &profile->samples)
        any |= is_in_doubt(sample);
    if (!any)
        return;
    // `main` counts as the second frame too, under start-up code that has no name.
    SCOPED_FREE bool *is_rooted = NEW_ARRAY(bool, profile->stacks.count);
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        uint32_t caller = profile->stacks.items[stack].caller;
        if (!caller)
            is_rooted[stack] = starts_threads(real_function(profile, stack));
        else
            is_rooted[stack] =
                is_rooted[caller] || (!profile->stacks.items[caller].caller &&
                                      !strcmp(real_function(profile, stack), "main"));
    }
    VECTOR_FOR_EACH(sample, &profile->samples) {
        if (is_in_doubt(sample) && is_rooted[sample->stack]) {
            sample->end = END_COMPLETE;
            profile->health.ends[END_BROKEN]--;
            profile->health.ends[END_COMPLETE]++;
        }
    }
}
