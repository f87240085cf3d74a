#include "record/ready_chains.h"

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

static bool is_root(const Profile *profile, uint32_t stack) {
    uint32_t caller = profile->stacks.items[stack].caller;
    if (profile->stacks.items[caller].caller)
        return false;
    const Function *function = profile_real_function(profile, profile->stacks.items[stack].frame);
    const char *name = names_text(&profile->names, function->name);
    // `main` counts as the second frame too, under start-up code that has no name.
    if (caller)
        return strcmp(name, "main") == 0;
    // Of a frame that only its producer could name, we know no better.
    return starts_threads(name) ||
           (!function->nameless && profile->modules.items[function->module].kind == MODULE_UNKNOWN);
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
    SCOPED_FREE bool *is_rooted = NEW_ARRAY(bool, profile->stacks.count);
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++)
        is_rooted[stack] =
            is_rooted[profile->stacks.items[stack].caller] || is_root(profile, stack);
    VECTOR_FOR_EACH(sample, &profile->samples) {
        if (is_in_doubt(sample) && is_rooted[sample->stack]) {
            sample->end = END_COMPLETE;
            profile->health.ends[END_BROKEN]--;
            profile->health.ends[END_COMPLETE]++;
        }
    }
}
