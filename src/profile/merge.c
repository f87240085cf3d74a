#include "profile/merge.h"

#include "profile/reweigh.h"

// One part on its way in: for each of its rows, the row of the whole that it became.
typedef struct {
    Merger *merger;
    Profile *whole;
    const Profile *part;
    uint64_t shift; // from the part's clock to the whole's
    uint64_t machine;
    uint32_t *modules, *processes, *threads, *functions, *frames, *stacks;
} Translation;

void merger_init(Merger *merger) {
    *merger = (Merger){.profile = profile_create()};
}

void merger_deinit(Merger *merger) {
    profile_destroy(TAKE(merger->profile));
    map_deinit(&merger->processes);
    map_deinit(&merger->threads);
    map_deinit(&merger->mappings);
}

static void translation_deinit(Translation *into) {
    free(into->modules);
    free(into->processes);
    free(into->threads);
    free(into->functions);
    free(into->frames);
    free(into->stacks);
}

static uint64_t hash_text(const char *text) {
    return hash_bytes(text, strlen(text));
}

static const char *common(const char *a, const char *b) {
    return strcmp(a, b) == 0 ? a : "various";
}

// Parts from one boot share a clock, even if the time of day was set between them.
static uint64_t clock_shift(const Recording *whole, const Recording *part) {
    if (!whole->start_clock || !part->start_clock)
        return whole->start_time + whole->duration - part->start_time;
    int64_t shift =
        (int64_t)(part->start_clock - part->start_time - whole->start_clock + whole->start_time);
    return shift > -1000000000 && shift < 1000000000 ? 0 : (uint64_t)shift;
}

// A time of 0 means none, and stays so.
static uint64_t shifted(uint64_t time, uint64_t shift) {
    return time ? time + shift : 0;
}

static void postpone(Profile *profile, uint64_t delay) {
    VECTOR_FOR_EACH(sample, &profile->samples)
        sample->time = shifted(sample->time, delay);
    VECTOR_FOR_EACH(mapping, &profile->mappings)
        mapping->time += delay;
    VECTOR_FOR_EACH(process, &profile->processes)
        process->start_time = shifted(process->start_time, delay);
}

static void merge_recording(Translation *into) {
    Profile *profile = into->whole;
    const Recording *part = &into->part->recording;
    Recording whole = into->merger->parts ? profile->recording : *part;
    into->shift = into->merger->parts ? clock_shift(&whole, part) : 0;
    int64_t lead = (int64_t)(whole.start_time - part->start_time - into->shift);
    if (lead > 0) {
        // The clock cannot go below 0, so what is already here may have to move instead.
        if ((uint64_t)lead < whole.start_time) {
            whole.start_time -= (uint64_t)lead;
        } else {
            postpone(profile, (uint64_t)lead);
            into->shift += (uint64_t)lead;
        }
        whole.start_clock -= (uint64_t)lead;
        whole.duration += (uint64_t)lead;
    }
    uint64_t end = part->start_time + into->shift + part->duration - whole.start_time;
    whole.duration = MAX(whole.duration, end);
    whole.interval = MIN(whole.interval, part->interval);
    whole.source = common(whole.source, part->source);
    whole.target = common(whole.target, part->target);
    whole.host = common(whole.host, part->host);
    whole.kernel_release = common(whole.kernel_release, part->kernel_release);
    whole.cpu_model = common(whole.cpu_model, part->cpu_model);
    whole.arch = whole.arch == part->arch ? whole.arch : ARCH_UNKNOWN;
    profile_describe(profile, &whole);

    const Health *health = &into->part->health;
    profile->health.lost += health->lost;
    profile->health.throttled += health->throttled;
    profile->health.accounted_cpu += health->accounted_cpu;
    VECTOR_FOR_EACH(note, &into->part->notes)
        profile_add_note(profile, note->text, note->count);
}

static void merge_modules(Translation *into) {
    const Profile *part = into->part;
    into->modules = NEW_ARRAY(uint32_t, part->modules.count);
    for (uint32_t id = 1; id < part->modules.count; id++) {
        uint32_t module = into->modules[id] =
            profile_intern_module(into->whole, part->modules.items[id]);
        if (*names_origin(&part->names, id))
            names_set_origin(&into->whole->names, module, names_origin(&part->names, id));
    }
}

static void merge_processes(Translation *into) {
    const Profile *part = into->part;
    into->processes = NEW_ARRAY(uint32_t, part->processes.count);
    for (size_t id = 1; id < part->processes.count; id++) {
        Process process = part->processes.items[id];
        uint64_t key = hash_pair(hash_pair(into->machine, process.start_time),
                                 hash_pair((uint64_t)process.pid, hash_text(process.name)));
        uint64_t *row = map_at(&into->merger->processes, key);
        process.start_time = shifted(process.start_time, into->shift);
        if (!*row)
            *row = profile_add_process(into->whole, process);
        into->processes[id] = (uint32_t)*row;
    }
    into->threads = NEW_ARRAY(uint32_t, part->threads.count);
    for (size_t id = 1; id < part->threads.count; id++) {
        Thread thread = part->threads.items[id];
        thread.process = into->processes[thread.process];
        uint64_t key =
            hash_pair(pair_key(thread.process, (uint32_t)thread.tid), hash_text(thread.name));
        uint64_t *row = map_at(&into->merger->threads, key);
        if (!*row)
            *row = profile_add_thread(into->whole, thread);
        into->threads[id] = (uint32_t)*row;
    }
}

static void merge_mappings(Translation *into) {
    VECTOR_FOR_EACH(original, &into->part->mappings) {
        Mapping mapping = *original;
        mapping.process = into->processes[mapping.process];
        mapping.module = into->modules[mapping.module];
        uint64_t *known = map_at(&into->merger->mappings, hash_bytes(&mapping, sizeof mapping));
        mapping.time += into->shift;
        if (!*known)
            *known = VECTOR_PUSH(&into->whole->mappings, mapping) + 1;
    }
}

static uint32_t merge_text(Translation *into, uint32_t text) {
    return strings_intern(&into->whole->names.text, names_text(&into->part->names, text));
}

static void merge_functions(Translation *into) {
    const Names *names = &into->part->names;
    into->functions = NEW_ARRAY(uint32_t, names->functions.count);
    for (size_t id = 1; id < names->functions.count; id++) {
        Function function = names->functions.items[id];
        function.name = merge_text(into, function.name);
        function.linkage_name = merge_text(into, function.linkage_name);
        function.file = merge_text(into, function.file);
        function.module = into->modules[function.module];
        into->functions[id] = names_intern_function(&into->whole->names, function);
    }
}

// An address can mean different code in two parts: JIT code, a kernel after a reboot, a file with
// no build id. Such frames stay apart, as variants that follow from their names.
static uint32_t merge_frame(Translation *into, Frame frame, const Call *calls, size_t depth) {
    Names *names = &into->whole->names;
    frame.module = into->modules[frame.module];
    frame.variant = frame.variant < VARIANT_FIRST_FREE ? frame.variant : VARIANT_PLAIN;
    for (uint64_t hash = hash_bytes(calls, depth * sizeof *calls);; hash++) {
        uint32_t id = profile_intern_frame(into->whole, frame);
        if (id >= names->of_frame.count) {
            names_set_frame(names, id, calls, depth);
            return id;
        }
        size_t known_depth;
        const Call *known = profile_calls(into->whole, id, &known_depth);
        if (known_depth == depth && memcmp(known, calls, depth * sizeof *calls) == 0)
            return id;
        frame.variant = (uint32_t)hash | VARIANT_FIRST_FREE;
    }
}

static void merge_stacks(Translation *into) {
    const Profile *part = into->part;
    into->frames = NEW_ARRAY(uint32_t, part->frames.count);
    SCOPED_FREE Call *calls = NEW_ARRAY(Call, MAX_INLINE_DEPTH);
    for (uint32_t id = 1; id < part->frames.count; id++) {
        size_t depth;
        const Call *original = profile_calls(part, id, &depth);
        for (size_t level = 0; level < depth; level++)
            calls[level] = (Call){into->functions[original[level].function],
                                  merge_text(into, original[level].file), original[level].line};
        into->frames[id] = merge_frame(into, part->frames.items[id], calls, depth);
    }
    into->stacks = NEW_ARRAY(uint32_t, part->stacks.count);
    for (size_t id = 1; id < part->stacks.count; id++) {
        StackNode node = part->stacks.items[id];
        into->stacks[id] =
            profile_intern_stack(into->whole, into->stacks[node.caller], into->frames[node.frame]);
    }
}

Error *merger_add(Merger *merger, const Profile *part) {
    const char *kind = weight_name(merger->profile);
    if (merger->parts && strcmp(kind, weight_name(part)) != 0)
        return error_new("a profile of %s cannot be added to one of %s; merge profiles of one kind",
                         weight_name(part), kind);
    if (profile_total_weight(part) > TOTAL_WEIGHT_LIMIT - profile_total_weight(merger->profile))
        return error_new("the profiles' weights add up to more than 2^62");
    SCOPED(translation_deinit) Translation into = {merger, merger->profile, part};
    merge_recording(&into);
    into.machine =
        hash_pair(hash_text(part->recording.host), part->recording.start_clock ? into.shift : 0);
    merge_modules(&into);
    merge_processes(&into);
    merge_mappings(&into);
    merge_functions(&into);
    merge_stacks(&into);
    VECTOR_RESERVE(&merger->profile->samples, part->samples.count);
    VECTOR_FOR_EACH(original, &part->samples) {
        Sample sample = *original;
        sample.time = shifted(sample.time, into.shift);
        sample.thread = into.threads[sample.thread];
        sample.stack = into.stacks[sample.stack];
        profile_add_sample(merger->profile, sample);
    }
    merger->parts++;
    return nullptr;
}

Error *merger_add_any(Merger *merger, Profile *part) {
    Profile *whole = merger->profile;
    if (merger->parts && profile_has_bare_counts(whole) != profile_has_bare_counts(part)) {
        profile_reduce_to_counts(profile_has_bare_counts(whole) ? part : whole);
        merger->was_reduced = true;
    }
    return merger_add(merger, part);
}

static int compare_times(const void *a, const void *b) {
    return COMPARE(((const Sample *)a)->time, ((const Sample *)b)->time);
}

void merger_put_in_order(Merger *merger) {
    Profile *profile = merger->profile;
    SCOPED_FREE uint64_t *latest = NEW_ARRAY(uint64_t, profile->threads.count);
    bool is_in_order = true;
    VECTOR_FOR_EACH(sample, &profile->samples) {
        is_in_order &= latest[sample->thread] <= sample->time;
        latest[sample->thread] = sample->time;
    }
    if (!is_in_order)
        VECTOR_SORT(&profile->samples, compare_times);
}
