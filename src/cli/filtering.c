#include "cli/filtering.h"

#include <string.h>

static Error *parse_state(const char *text, void *target) {
    for (ThreadState state = 0; state < STATE_COUNT; state++)
        *(unsigned *)target |= (unsigned)(strcmp(text, thread_state_name(state)) == 0) << state;
    return nullptr;
}

static Error *parse_time(const char *text, void *target) {
    TimeBound *bound = target;
    if (time_bound_parse_clock(text, bound))
        return nullptr;
    *bound = (TimeBound){*text == '-' ? BOUND_BEFORE_END : BOUND_AFTER_START, 0};
    SCOPED(error_free_scoped) Error *error = parse_duration(text + (*text == '-'), &bound->value);
    bool is_zero = *text == '0' && strspn(text, "0.s") == strlen(text);
    if (error && !is_zero)
        return error_new("\"%s\" is not a time such as 2.5, 90s, -10m, 14:30, "
                         "\"2025-03-01 14:30:15\" or 2025-03-01T13:30Z",
                         text);
    return nullptr;
}

static Error *parse_pattern(const char *text, void *target) {
    TRY(filter_check_pattern(text));
    return parse_texts(text, target);
}

const Option filter_options[] = {
    {0, "process", "NAME", "only this process: a pid, a name, or a glob for the name or arguments",
     parse_texts, offsetof(Filter, processes)},
    {0, "thread", "NAME", "only this thread: a tid, a name or a glob", parse_texts,
     offsetof(Filter, threads)},
    {0, "cgroup", "PATH", "only this cgroup and those below it", parse_texts,
     offsetof(Filter, cgroups)},
    {0, "state", "running|runnable|blocked",
     "only time on a CPU, waiting for one, or asleep, in a --wall profile", parse_state,
     offsetof(Filter, states)},
    {0, "since", "TIME",
     "only from TIME on: seconds from the start, -10m from the end, 14:30, or an ISO 8601 time",
     parse_time, offsetof(Filter, since)},
    {0, "until", "TIME", "only up to TIME", parse_time, offsetof(Filter, until)},
    {0, "focus", "REGEX", "only stacks that hold a matching function", parse_pattern,
     offsetof(Filter, focus)},
    {0, "ignore", "REGEX", "only stacks that hold no matching function", parse_pattern,
     offsetof(Filter, ignore)},
    {0, "hide", "REGEX", "take matching functions out of stacks; their callers get their time",
     parse_pattern, offsetof(Filter, hide)},
    {0, "hide-kernel", nullptr, "count time in the kernel as the function that entered it",
     parse_flag, offsetof(Filter, hide_kernel)},
    {0, "no-inline", nullptr, "count inlined code as the function that it is in", parse_flag,
     offsetof(Filter, no_inline)},
    {},
};
