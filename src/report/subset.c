#include "report/subset.h"

constexpr uint32_t NO_FRAME = UINT32_MAX;

// Each table holds the new row of an old one, or 0 until that is needed.
typedef struct {
    const Profile *from;
    Profile *to;
    const bool *hidden;
    uint32_t *modules, *functions, *frames, *stacks, *processes, *threads;
    VECTOR(Call) calls;
} Copier;

static void copier_deinit(Copier *copier) {
    free(copier->modules);
    free(copier->functions);
    free(copier->frames);
    free(copier->stacks);
    free(copier->processes);
    free(copier->threads);
    VECTOR_FREE(&copier->calls);
}

static uint32_t copy_text(Copier *copier, uint32_t id) {
    return strings_intern(&copier->to->names.text, names_text(&copier->from->names, id));
}

static uint32_t copy_module(Copier *copier, uint32_t id) {
    if (id && !copier->modules[id]) {
        copier->modules[id] = profile_intern_module(copier->to, copier->from->modules.items[id]);
        names_set_origin(&copier->to->names, copier->modules[id],
                         names_origin(&copier->from->names, id));
    }
    return copier->modules[id];
}

static uint32_t copy_function(Copier *copier, uint32_t id) {
    if (!copier->functions[id]) {
        Function function = copier->from->names.functions.items[id];
        function.name = copy_text(copier, function.name);
        function.linkage_name = copy_text(copier, function.linkage_name);
        function.file = copy_text(copier, function.file);
        function.module = copy_module(copier, function.module);
        copier->functions[id] = names_intern_function(&copier->to->names, function);
    }
    return copier->functions[id];
}

// NO_FRAME if all its calls are hidden.
static uint32_t copy_frame(Copier *copier, uint32_t id) {
    if (copier->frames[id])
        return copier->frames[id];
    CallRange range = copier->from->names.of_frame.items[id];
    copier->calls.count = 0;
    for (size_t index = range.first; index < range.first + range.count; index++) {
        Call call = copier->from->names.calls.items[index];
        if (!copier->hidden[index])
            VECTOR_PUSH(&copier->calls, (Call){copy_function(copier, call.function),
                                               copy_text(copier, call.file), call.line});
    }
    if (!copier->calls.count)
        return copier->frames[id] = NO_FRAME;
    Frame frame = copier->from->frames.items[id];
    frame.module = copy_module(copier, frame.module);
    uint32_t copy = copier->frames[id] = (uint32_t)VECTOR_PUSH(&copier->to->frames, frame);
    names_set_frame(&copier->to->names, copy, copier->calls.items, copier->calls.count);
    return copy;
}

static void copy_stacks(Copier *copier) {
    const Profile *from = copier->from;
    SCOPED_FREE bool *used = NEW_ARRAY(bool, from->stacks.count);
    VECTOR_FOR_EACH(sample, &from->samples)
        used[sample->stack] = true;
    for (size_t stack = from->stacks.count; stack-- > 1;)
        used[from->stacks.items[stack].caller] |= used[stack];
    for (size_t stack = 1; stack < from->stacks.count; stack++) {
        if (!used[stack])
            continue;
        uint32_t caller = copier->stacks[from->stacks.items[stack].caller];
        uint32_t frame = copy_frame(copier, from->stacks.items[stack].frame);
        copier->stacks[stack] =
            frame == NO_FRAME ? caller : profile_intern_stack(copier->to, caller, frame);
    }
}

static uint32_t copy_thread(Copier *copier, uint32_t id) {
    if (!id || copier->threads[id])
        return copier->threads[id];
    Thread thread = copier->from->threads.items[id];
    uint32_t *process = &copier->processes[thread.process];
    if (thread.process && !*process)
        *process = profile_add_process(copier->to, copier->from->processes.items[thread.process]);
    thread.process = *process;
    return copier->threads[id] = profile_add_thread(copier->to, thread);
}

Profile *subset_extract(Profile *profile, const bool *hidden) {
    Profile *subset = profile_create();
    SCOPED(copier_deinit)
    Copier copier = {.from = profile,
                     .to = subset,
                     .hidden = hidden,
                     .modules = NEW_ARRAY(uint32_t, profile->modules.count),
                     .functions = NEW_ARRAY(uint32_t, profile->names.functions.count),
                     .frames = NEW_ARRAY(uint32_t, profile->frames.count),
                     .stacks = NEW_ARRAY(uint32_t, profile->stacks.count),
                     .processes = NEW_ARRAY(uint32_t, profile->processes.count),
                     .threads = NEW_ARRAY(uint32_t, profile->threads.count)};
    profile_describe(subset, &profile->recording);
    VECTOR_FOR_EACH(note, &profile->notes)
        profile_add_note(subset, note->text, note->count);
    copy_stacks(&copier);
    VECTOR_FOR_EACH(sample, &profile->samples) {
        sample->thread = copy_thread(&copier, sample->thread);
        sample->stack = copier.stacks[sample->stack];
    }
    VECTOR_FOR_EACH(original, &profile->mappings) {
        Mapping mapping = *original;
        mapping.process = copier.processes[mapping.process];
        mapping.module = copier.modules[mapping.module];
        if ((mapping.process || !original->process) && mapping.module)
            VECTOR_PUSH(&subset->mappings, mapping);
    }
    subset->samples = profile->samples;
    profile->samples.items = nullptr;
    subset->health = profile->health;
    profile_recount(subset);
    profile_destroy(profile);
    return subset;
}
