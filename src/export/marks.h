// A sample's functions with its mark. Marks are numbered as functions, after the profile's own.
#pragma once

#include "format/mark.h"
#include "report/paths.h"

static inline Mark mark_of(const Sample *sample) {
    return sample->end == END_TRUNCATED ? MARK_TRUNCATED
           : sample->end == END_BROKEN  ? MARK_BROKEN
           : sample->stack              ? MARK_NONE
                                        : MARK_NO_STACK;
}

static inline uint32_t mark_function(const Profile *profile, Mark mark) {
    return (uint32_t)profile->names.functions.count + mark;
}

static inline size_t marked_function_count(const Profile *profile) {
    return mark_function(profile, MARK_COUNT);
}

// These two take a function or a mark.
const char *marked_function_name(const Profile *profile, uint32_t function);
const Module *marked_function_module(const Profile *profile, uint32_t function);

// Sets `functions` to the sample's, innermost first, then its mark if it has one. If that would be
// more than `limit`, the outer ones give way to MARK_TRUNCATED.
void marked_functions_of(const Profile *profile, const Paths *paths, const Sample *sample,
                         size_t limit, U32Vector *functions);
