#include "report/filter.h"

#include <fnmatch.h>
#include <regex.h>

#include "report/screen.h"
#include "report/subset.h"
#include "report/totals.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"

enum { KERNEL_NAME_LENGTH = 15, MOST_LISTED = 8 };
enum { MARK_FOCUS = 1, MARK_IGNORE = 2, MARK_HIDE = 4 };

// In the order they are made, so that the furthest any sample came explains an empty result.
typedef enum {
    TEST_CGROUP,
    TEST_PROCESS,
    TEST_THREAD,
    TEST_STATE,
    TEST_TIME,
    TEST_FOCUS,
    TEST_IGNORE,
    TEST_PASSED
} Test;

typedef struct {
    const Filter *filter;
    const Profile *profile;
    TimeRange range;
    uint8_t *test_of_thread; // the first that it fails
    uint8_t *marks_of_function, *marks_of_stack;
} Sieve;

static Error *compile(regex_t *compiled, const char *pattern) {
    int code = regcomp(compiled, pattern, REG_EXTENDED | REG_NOSUB);
    if (!code)
        return nullptr;
    char reason[128];
    regerror(code, compiled, reason, sizeof reason);
    return error_new("\"%s\" is not a regular expression: %s; put \\ before a character to mean "
                     "it literally",
                     pattern, reason);
}

Error *filter_check_pattern(const char *pattern) {
    regex_t compiled;
    TRY(compile(&compiled, pattern));
    regfree(&compiled);
    return nullptr;
}

// Skipping moves the recording's ends, so it must not happen at an end that the other bound is
// measured from.
void filter_clock_range(const Filter *filter, uint64_t *since, uint64_t *until) {
    bool start_is_free =
        filter->since.kind == BOUND_CLOCK && filter->until.kind != BOUND_AFTER_START;
    bool end_is_free = filter->until.kind == BOUND_CLOCK && filter->since.kind != BOUND_BEFORE_END;
    *since = start_is_free ? filter->since.value : 0;
    *until = end_is_free ? filter->until.value : 0;
}

// glibc tries a pattern from each place in turn, which is quadratic in a long name if it repeats.
static Error *compile_for_search(regex_t *compiled, const char *pattern) {
    TRY(filter_check_pattern(pattern));
    SCOPED_FREE char *anchored =
        memory_printf("%s%s", strpbrk(pattern, "*+") ? "^.*" : "", pattern);
    return compile(compiled, anchored);
}

static Error *mark_functions(Sieve *sieve, const StringVector *patterns, uint8_t mark) {
    const Names *names = &sieve->profile->names;
    VECTOR_FOR_EACH(pattern, patterns) {
        regex_t compiled;
        TRY(compile_for_search(&compiled, *pattern));
        for (uint32_t function = 1; function < names->functions.count; function++) {
            // A pasted "f(int)" is a valid expression that would not match itself.
            const char *name = names_function(names, function);
            if (strstr(name, *pattern) || regexec(&compiled, name, 0, nullptr, 0) == 0)
                sieve->marks_of_function[function] |= mark;
        }
        regfree(&compiled);
    }
    return nullptr;
}

static void mark_stacks(Sieve *sieve) {
    for (size_t stack = 1; stack < sieve->profile->stacks.count; stack++) {
        StackNode node = sieve->profile->stacks.items[stack];
        size_t count;
        const Call *calls = profile_calls(sieve->profile, node.frame, &count);
        sieve->marks_of_stack[stack] = sieve->marks_of_stack[node.caller];
        for (size_t level = 0; level < count; level++)
            sieve->marks_of_stack[stack] |= sieve->marks_of_function[calls[level].function];
    }
}

static bool task_matches(const StringVector *wanted, int32_t id, const char *name,
                         const char *arguments) {
    char number[16];
    snprintf(number, sizeof number, "%d", id);
    VECTOR_FOR_EACH(item, wanted) {
        bool cut_by_kernel = strlen(name) == KERNEL_NAME_LENGTH && text_starts_with(*item, name);
        if (!strcmp(*item, number) || !strcmp(*item, name) || cut_by_kernel ||
            !fnmatch(*item, name, 0) || (*arguments && !fnmatch(*item, arguments, 0)))
            return true;
    }
    return !wanted->count;
}

static bool cgroup_matches(const StringVector *wanted, const char *cgroup) {
    SCOPED_FREE char *path = memory_printf("%s/", cgroup);
    VECTOR_FOR_EACH(item, wanted) {
        const char *name =
            *item + (text_starts_with(*item, CGROUP_MOUNT) ? strlen(CGROUP_MOUNT) : 0);
        SCOPED_FREE char *folder = memory_printf("%s%s%s", *name == '/' || !*name ? "" : "/", name,
                                                 text_ends_with(name, "/") ? "" : "/");
        const char *found = strstr(path, folder);
        if ((found && (found == path || *name != '/')) || !fnmatch(name, cgroup, 0))
            return true;
    }
    return !wanted->count;
}

static void test_threads(Sieve *sieve) {
    const Filter *filter = sieve->filter;
    for (size_t id = 0; id < sieve->profile->threads.count; id++) {
        const Thread *thread = &sieve->profile->threads.items[id];
        const Process *process = &sieve->profile->processes.items[thread->process];
        Test test = TEST_PASSED;
        if (!cgroup_matches(&filter->cgroups, process->cgroup))
            test = TEST_CGROUP;
        else if (!task_matches(&filter->processes, process->pid, process->name, process->arguments))
            test = TEST_PROCESS;
        else if (!task_matches(&filter->threads, thread->tid, thread->name, ""))
            test = TEST_THREAD;
        sieve->test_of_thread[id] = test;
    }
}

// One sample can stand for a long sleep, of which only a part is in the range.
static bool clip(const Sieve *sieve, Sample *sample) {
    const Recording *recording = &sieve->profile->recording;
    TimeRange range = sieve->range;
    if (recording->unit != UNIT_NANOSECONDS || sample->weight / 2 <= recording->interval)
        return sample->time >= range.since && sample->time < range.until;
    uint64_t start = sample->time - MIN(sample->time, sample->weight);
    if (sample->time <= range.since || start >= range.until)
        return false;
    if (range.since > start)
        sample->weight = sample->time - range.since;
    if (range.until < sample->time) {
        sample->weight -= sample->time - range.until;
        sample->time = range.until;
    }
    return true;
}

static Test test_sample(const Sieve *sieve, Sample *sample) {
    const Filter *filter = sieve->filter;
    uint8_t marks = sieve->marks_of_stack[sample->stack];
    if (sieve->test_of_thread[sample->thread] != TEST_PASSED)
        return sieve->test_of_thread[sample->thread];
    if (filter->states && !(filter->states & 1U << sample->state))
        return TEST_STATE;
    if (!clip(sieve, sample))
        return TEST_TIME;
    if (filter->focus.count && !(marks & MARK_FOCUS))
        return TEST_FOCUS;
    return marks & MARK_IGNORE ? TEST_IGNORE : TEST_PASSED;
}

static char *list_busiest(const Profile *profile, Grouping grouping) {
    SCOPED_VECTOR Totals rows = totals_ranked(profile, grouping, ORDER_SELF);
    SCOPED(strings_deinit) Strings listed = {};
    Buffer list = {};
    VECTOR_FOR_EACH(row, &rows) {
        const char *name = totals_key_name(profile, grouping, row->key);
        size_t before = strings_count(&listed);
        if (before <= MOST_LISTED && strings_intern(&listed, name) == before) {
            buffer_text(&list, list.count ? ", " : "");
            buffer_text(&list, name);
        }
    }
    return buffer_as_string(&list);
}

static char *explain_empty(const Profile *profile, Test test) {
    if (test <= TEST_THREAD) {
        Grouping grouping = (const Grouping[]){BY_CGROUP, BY_PROCESS, BY_THREAD}[test];
        SCOPED_FREE char *list = list_busiest(profile, grouping);
        return memory_printf("no samples match --%s; the busiest are: %s", grouping_name(grouping),
                             list);
    }
    if (test == TEST_STATE)
        return memory_printf("no samples match --state%s",
                             profile->recording.wall ? ""
                                                     : "; only --wall records waiting threads");
    if (test == TEST_TIME)
        return memory_printf("no samples match --since and --until; the recording lasts %s, and "
                             "spoor info says when it started",
                             text_of_duration(profile->recording.duration).text);
    return memory_copy_string(
        test == TEST_FOCUS ? "no samples match --focus; spoor report --flat lists the functions"
                           : "no samples are left by --ignore");
}

static void narrow_recording(Recording *recording, TimeRange range) {
    uint64_t end = recording->start_time + recording->duration;
    uint64_t start = MIN(MAX(recording->start_time, range.since), end);
    if (recording->start_clock)
        recording->start_clock += start - recording->start_time;
    recording->start_time = start;
    recording->duration = MAX(MIN(end, range.until), start) - start;
}

static bool *find_hidden_calls(const Sieve *sieve) {
    const Names *names = &sieve->profile->names;
    bool *hidden = NEW_ARRAY(bool, names->calls.count);
    VECTOR_FOR_EACH(range, &names->of_frame) {
        for (size_t level = 0; level < range->count; level++) {
            uint32_t function = names->calls.items[range->first + level].function;
            const Module *module =
                &sieve->profile->modules.items[names->functions.items[function].module];
            hidden[range->first + level] =
                (sieve->filter->hide_kernel && module->kind == MODULE_KERNEL) ||
                (sieve->marks_of_function[function] & MARK_HIDE) ||
                (sieve->filter->no_inline && level + 1 < range->count);
        }
    }
    return hidden;
}

static void sieve_deinit(Sieve *sieve) {
    free(sieve->test_of_thread);
    free(sieve->marks_of_function);
    free(sieve->marks_of_stack);
}

Error *filter_apply(const Filter *filter, Profile **result, char **why_empty) {
    bool selects = filter->processes.count || filter->threads.count || filter->cgroups.count ||
                   filter->states || filter->since.kind || filter->until.kind ||
                   filter->focus.count || filter->ignore.count;
    Profile *profile = *result;
    if (!profile->samples.count ||
        !(selects || filter->hide.count || filter->hide_kernel || filter->no_inline))
        return nullptr;
    if ((filter->since.kind || filter->until.kind) && !samples_have_times(profile))
        return error_new(
            "this profile has samples with no times, so --since and --until cannot work");
    SCOPED(sieve_deinit)
    Sieve sieve = {filter, profile, .test_of_thread = NEW_ARRAY(uint8_t, profile->threads.count),
                   .marks_of_function = NEW_ARRAY(uint8_t, profile->names.functions.count),
                   .marks_of_stack = NEW_ARRAY(uint8_t, profile->stacks.count)};
    TRY(time_range_resolve(&profile->recording, filter->since, filter->until, &sieve.range));
    TRY(mark_functions(&sieve, &filter->focus, MARK_FOCUS));
    TRY(mark_functions(&sieve, &filter->ignore, MARK_IGNORE));
    TRY(mark_functions(&sieve, &filter->hide, MARK_HIDE));
    mark_stacks(&sieve);
    test_threads(&sieve);

    size_t kept = 0;
    Test furthest = 0;
    VECTOR_FOR_EACH(original, &profile->samples) {
        Sample sample = *original;
        Test test = test_sample(&sieve, &sample);
        furthest = MAX(furthest, test);
        if (test == TEST_PASSED)
            profile->samples.items[kept++] = sample;
    }
    if (!kept)
        *why_empty = explain_empty(profile, furthest);
    // The kernel's account is of the whole.
    if (kept < profile->samples.count || filter->since.kind || filter->until.kind)
        profile->health.accounted_cpu = 0;
    profile->samples.count = kept;
    narrow_recording(&profile->recording, sieve.range);
    SCOPED_FREE bool *hidden = find_hidden_calls(&sieve);
    *result = subset_extract(profile, hidden);
    return nullptr;
}
