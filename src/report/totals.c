#include "report/totals.h"

typedef struct {
    Tally tally; // of this stack and all that extend it
    uint32_t first_child, next_sibling;
} Subtree;

typedef struct {
    const Profile *profile;
    const uint32_t *key_of_call;
    Total *rows;
    uint32_t *times_on_stack; // by key
} Walk;

static void tally_add(Tally *tally, const Tally *more) {
    tally->weight += more->weight;
    for (size_t state = 0; state < STATE_COUNT; state++)
        tally->by_state[state] += more->by_state[state];
    tally->samples += more->samples;
    tally->squares += more->squares;
}

static void tally_sample(Tally *tally, const Sample *sample) {
    tally->weight += sample->weight;
    tally->by_state[sample->state] += sample->weight;
    tally->samples++;
    tally->squares += (double)sample->weight * (double)sample->weight;
}

static Totals empty_totals(size_t key_count) {
    Totals totals = {};
    VECTOR_EXTEND_TO(&totals, MAX(key_count, 1));
    for (uint32_t key = 0; key < totals.count; key++)
        totals.items[key].key = key;
    return totals;
}

static CallRange calls_of_stack(const Profile *profile, size_t stack) {
    return profile->names.of_frame.items[profile->stacks.items[stack].frame];
}

static void enter(Walk *walk, uint32_t stack, const Tally *tally) {
    CallRange calls = calls_of_stack(walk->profile, stack);
    for (size_t call = calls.first; call < calls.first + calls.count; call++) {
        uint32_t key = walk->key_of_call[call];
        if (key && walk->times_on_stack[key]++ == 0)
            tally_add(&walk->rows[key].total, tally);
    }
}

static void leave(Walk *walk, uint32_t stack) {
    CallRange calls = calls_of_stack(walk->profile, stack);
    for (size_t call = calls.first; call < calls.first + calls.count; call++)
        walk->times_on_stack[walk->key_of_call[call]]--;
}

Totals totals_by_call(const Profile *profile, const uint32_t *key_of_call, size_t key_count) {
    Totals totals = empty_totals(key_count);
    const StackNode *stacks = profile->stacks.items;
    SCOPED_FREE Subtree *subtrees = NEW_ARRAY(Subtree, profile->stacks.count);
    VECTOR_FOR_EACH(sample, &profile->samples)
        tally_sample(&subtrees[sample->stack].tally, sample);
    totals.items[0].self = totals.items[0].total = subtrees[0].tally;
    for (size_t stack = 1; stack < profile->stacks.count; stack++) {
        uint32_t key = key_of_call[calls_of_stack(profile, stack).first];
        if (key)
            tally_add(&totals.items[key].self, &subtrees[stack].tally);
    }
    for (uint32_t stack = (uint32_t)profile->stacks.count; stack-- > 1;) {
        Subtree *caller = &subtrees[stacks[stack].caller];
        tally_add(&caller->tally, &subtrees[stack].tally);
        subtrees[stack].next_sibling = caller->first_child;
        caller->first_child = stack;
    }

    SCOPED_FREE uint32_t *times_on_stack = NEW_ARRAY(uint32_t, totals.count);
    Walk walk = {profile, key_of_call, totals.items, times_on_stack};
    for (uint32_t stack = subtrees[0].first_child; stack;) {
        enter(&walk, stack, &subtrees[stack].tally);
        uint32_t next = subtrees[stack].first_child;
        for (; !next && stack; stack = stacks[stack].caller) {
            leave(&walk, stack);
            next = subtrees[stack].next_sibling;
        }
        stack = next;
    }
    return totals;
}

Totals totals_by_function(const Profile *profile, const uint32_t *key_of_function,
                          size_t key_count) {
    const Names *names = &profile->names;
    SCOPED_FREE uint32_t *keys = NEW_ARRAY(uint32_t, names->calls.count);
    for (size_t call = 0; call < names->calls.count; call++)
        keys[call] = key_of_function[names->calls.items[call].function];
    return totals_by_call(profile, keys, key_count);
}

static Totals totals_by_thread(const Profile *profile, const uint32_t *key_of_thread,
                               size_t key_count) {
    Totals totals = empty_totals(key_count);
    VECTOR_FOR_EACH(sample, &profile->samples)
        tally_sample(&totals.items[key_of_thread[sample->thread]].self, sample);
    VECTOR_FOR_EACH(row, &totals)
        row->total = row->self;
    return totals;
}

static Totals group_calls(const Profile *profile, Grouping grouping) {
    const Names *names = &profile->names;
    SCOPED_FREE uint32_t *keys = NEW_ARRAY(uint32_t, names->calls.count);
    // Module 0 is code that lay in no mapping, and key 0 is taken.
    uint32_t no_module = (uint32_t)profile->modules.count;
    size_t key_count = 0;
    for (size_t index = 0; index < names->calls.count; index++) {
        const Call *call = &names->calls.items[index];
        const Function *function = &names->functions.items[call->function];
        if (grouping == BY_FILE)
            keys[index] = (call->file ? call->file : function->file) + 1;
        else if (grouping == BY_MODULE)
            keys[index] = function->module ? function->module : no_module;
        else
            keys[index] = call->function;
        key_count = MAX(key_count, (size_t)keys[index] + 1);
    }
    return totals_by_call(profile, keys, key_count);
}

static Totals group_threads(const Profile *profile, Grouping grouping) {
    SCOPED_FREE uint32_t *keys = NEW_ARRAY(uint32_t, profile->threads.count);
    SCOPED(map_deinit) Map first_of_cgroup = {};
    for (uint32_t thread = 0; thread < profile->threads.count; thread++) {
        uint32_t process = profile->threads.items[thread].process;
        keys[thread] = grouping == BY_THREAD ? thread : process;
        if (grouping != BY_CGROUP)
            continue;
        uint64_t *first =
            map_at(&first_of_cgroup, (uintptr_t)profile->processes.items[process].cgroup);
        *first = *first ? *first : (uint64_t)process + 1;
        keys[thread] = (uint32_t)(*first - 1);
    }
    return totals_by_thread(
        profile, keys, grouping == BY_THREAD ? profile->threads.count : profile->processes.count);
}

static int compare_by_total(const void *left, const void *right) {
    const Total *a = left, *b = right;
    return a->total.weight != b->total.weight ? COMPARE(b->total.weight, a->total.weight)
                                              : COMPARE(a->key, b->key);
}

static int compare_by_self(const void *left, const void *right) {
    const Total *a = left, *b = right;
    return a->self.weight != b->self.weight ? COMPARE(b->self.weight, a->self.weight)
                                            : compare_by_total(a, b);
}

Totals totals_ranked(const Profile *profile, Grouping grouping, TotalsOrder order) {
    Totals totals =
        grouping < BY_PROCESS ? group_calls(profile, grouping) : group_threads(profile, grouping);
    size_t kept = 0;
    VECTOR_FOR_EACH(row, &totals) {
        if (row->total.samples)
            totals.items[kept++] = *row;
    }
    totals.count = kept;
    VECTOR_SORT(&totals, order == ORDER_SELF ? compare_by_self : compare_by_total);
    return totals;
}

const char *grouping_name(Grouping grouping) {
    return (const char *const[]){
        "function", "file", "module", "process", "thread", "cgroup"}[grouping];
}

static const char *key_text(const Profile *profile, Grouping grouping, uint32_t key) {
    switch (grouping) {
    case BY_FUNCTION:
        return names_function(&profile->names, key);
    case BY_FILE:
        return names_text(&profile->names, key - 1);
    case BY_MODULE:
        return key < profile->modules.count ? profile->modules.items[key].path : "";
    case BY_PROCESS:
        return profile->processes.items[key].name;
    case BY_THREAD:
        return profile->threads.items[key].name;
    default:
        return profile->processes.items[key].cgroup;
    }
}

const char *totals_key_name(const Profile *profile, Grouping grouping, uint32_t key) {
    if (!key && grouping < BY_PROCESS)
        return "[no stack]";
    const char *text = key_text(profile, grouping, key);
    return *text ? text : "[unknown]";
}
