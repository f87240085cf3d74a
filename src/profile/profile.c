#include "profile/profile.h"

static_assert(sizeof(Sample) == 32, "samples are most of a profile's memory");

typedef struct {
    const Profile *profile;
    const void *row;
} Wanted;

Profile *profile_create(void) {
    Profile *profile = NEW(Profile);
    names_init(&profile->names);
    profile_describe(profile, &(Recording){.unit = UNIT_EVENTS});
    profile_add_process(profile, (Process){});
    profile_add_thread(profile, (Thread){});
    profile_add_module(profile, (Module){});
    VECTOR_EXTEND_TO(&profile->frames, 1);
    VECTOR_EXTEND_TO(&profile->stacks, 1);
    profile->index.frames_indexed = profile->index.stacks_indexed = 1;
    return profile;
}

void profile_destroy(Profile *profile) {
    if (!profile)
        return;
    VECTOR_FREE(&profile->notes);
    VECTOR_FREE(&profile->modules);
    VECTOR_FREE(&profile->processes);
    VECTOR_FREE(&profile->threads);
    VECTOR_FREE(&profile->mappings);
    VECTOR_FREE(&profile->frames);
    VECTOR_FREE(&profile->stacks);
    VECTOR_FREE(&profile->samples);
    strings_deinit(&profile->text);
    names_deinit(&profile->names);
    map_deinit(&profile->index.notes);
    map_deinit(&profile->index.modules);
    map_deinit(&profile->index.frames);
    map_deinit(&profile->index.stacks);
    free(profile);
}

static void keep(Profile *profile, const char **text) {
    *text = strings_keep(&profile->text, *text);
}

void profile_describe(Profile *profile, const Recording *recording) {
    Recording *own = &profile->recording;
    *own = *recording;
    own->interval = MAX(own->interval, 1);
    keep(profile, &own->source);
    keep(profile, &own->event);
    keep(profile, &own->target);
    keep(profile, &own->host);
    keep(profile, &own->kernel_release);
    keep(profile, &own->cpu_model);
}

void profile_add_note(Profile *profile, const char *text, uint64_t count) {
    keep(profile, &text);
    uint64_t *number = map_at(&profile->index.notes, (uintptr_t)text);
    if (!*number)
        *number = VECTOR_PUSH(&profile->notes, (Note){text, 0}) + 1;
    profile->notes.items[*number - 1].count += count;
}

uint32_t profile_add_module(Profile *profile, Module module) {
    keep(profile, &module.path);
    return (uint32_t)VECTOR_PUSH(&profile->modules, module);
}

uint32_t profile_add_process(Profile *profile, Process process) {
    keep(profile, &process.name);
    keep(profile, &process.cgroup);
    keep(profile, &process.arguments);
    return (uint32_t)VECTOR_PUSH(&profile->processes, process);
}

uint32_t profile_add_thread(Profile *profile, Thread thread) {
    keep(profile, &thread.name);
    return (uint32_t)VECTOR_PUSH(&profile->threads, thread);
}

static bool module_matches(const void *context, uint64_t id) {
    const Wanted *wanted = context;
    const Module *known = &wanted->profile->modules.items[id];
    const Module *module = wanted->row;
    return known->path == module->path && known->kind == module->kind &&
           known->by_offset == module->by_offset &&
           build_id_equal(&known->build_id, &module->build_id);
}

uint32_t profile_intern_module(Profile *profile, Module module) {
    keep(profile, &module.path);
    uint64_t hash =
        hash_pair((uintptr_t)module.path, hash_bytes(module.build_id.bytes, module.build_id.size));
    uint64_t *id =
        map_at_hashed(&profile->index.modules, hash, module_matches, &(Wanted){profile, &module});
    if (!*id)
        *id = VECTOR_PUSH(&profile->modules, module);
    return (uint32_t)*id;
}

static bool frame_matches(const void *context, uint64_t id) {
    const Wanted *wanted = context;
    return memcmp(&wanted->profile->frames.items[id], wanted->row, sizeof(Frame)) == 0;
}

// Nearly every frame fits in its key, which spares the look-up a second cache miss, at its row.
// The keys of the rest are hashes, and have the top bit set.
static inline uint64_t frame_key(const Frame *frame) {
    enum { ADDRESS_BITS = 42, MODULE_BITS = 63 - ADDRESS_BITS };
    uint64_t address =
        frame->address + (UINT64_C(1) << (ADDRESS_BITS - 1)); // kernel's are negative
    if (LIKELY(!(address >> ADDRESS_BITS) && !(frame->module >> MODULE_BITS) && !frame->variant))
        return (uint64_t)frame->module << ADDRESS_BITS | address;
    return hash_pair(frame->address, pair_key(frame->module, frame->variant)) >> 2 | UINT64_C(1)
                                                                                         << 63;
}

static inline uint64_t *frame_slot(Profile *profile, const Frame *frame) {
    uint64_t key = frame_key(frame);
    if (LIKELY(!(key >> 63)))
        return map_at(&profile->index.frames, key);
    return map_at_hashed(&profile->index.frames, key, frame_matches, &(Wanted){profile, frame});
}

void profile_expect_frame(const Profile *profile, Frame frame) {
    map_prefetch(&profile->index.frames, frame_key(&frame));
}

uint32_t profile_intern_frame(Profile *profile, Frame frame) {
    for (size_t *next = &profile->index.frames_indexed; *next < profile->frames.count; ++*next)
        *frame_slot(profile, &profile->frames.items[*next]) = *next;
    uint64_t *id = frame_slot(profile, &frame);
    if (!*id) {
        *id = VECTOR_PUSH(&profile->frames, frame);
        profile->index.frames_indexed++;
    }
    return (uint32_t)*id;
}

// A new stack is a run of nodes, each the first callee of the one before. Those are found by their
// place, and the index has only the nodes at which a stack branches off.
uint32_t profile_intern_stack(Profile *profile, uint32_t caller, uint32_t frame) {
    Map *index = &profile->index.stacks;
    for (size_t *next = &profile->index.stacks_indexed; *next < profile->stacks.count; ++*next) {
        StackNode node = profile->stacks.items[*next];
        if (node.caller + 1 != *next)
            *map_at(index, pair_key(node.caller, node.frame)) = *next;
    }
    uint32_t fresh = (uint32_t)profile->stacks.count;
    if (caller + 1 != fresh) {
        StackNode follower = profile->stacks.items[caller + 1];
        if (follower.caller == caller && follower.frame == frame)
            return caller + 1;
        uint64_t *id = map_at(index, pair_key(caller, frame));
        if (*id)
            return (uint32_t)*id;
        *id = fresh;
    }
    VECTOR_PUSH(&profile->stacks, (StackNode){caller, frame});
    profile->index.stacks_indexed++;
    return fresh;
}

StackNode *profile_take_stacks(Profile *profile) {
    StackNode *nodes = TAKE(profile->stacks.items);
    VECTOR_FREE(&profile->stacks);
    VECTOR_EXTEND_TO(&profile->stacks, 1);
    map_clear(&profile->index.stacks);
    profile->index.stacks_indexed = 1;
    return nodes;
}

static void count_sample(Health *health, const Sample *sample) {
    health->samples++;
    health->ends[sample->end]++;
    health->guessed += (sample->flags & SAMPLE_GUESSED) != 0;
    health->stitched += (sample->flags & SAMPLE_STITCHED) != 0;
    health->no_stack += (sample->flags & SAMPLE_NO_STACK) != 0;
    health->weight[sample->state] += sample->weight;
}

void health_add(Health *sum, const Health *part) {
    static_assert(sizeof(Health) % sizeof(uint64_t) == 0, "every field is a counter");
    uint64_t *counters = (uint64_t *)sum;
    for (size_t index = 0; index < sizeof(Health) / sizeof(uint64_t); index++)
        counters[index] += ((const uint64_t *)part)[index];
}

void profile_add_sample(Profile *profile, Sample sample) {
    VECTOR_PUSH(&profile->samples, sample);
    count_sample(&profile->health, &sample);
}

void profile_recount(Profile *profile) {
    Health *health = &profile->health;
    *health = (Health){.lost = health->lost,
                       .throttled = health->throttled,
                       .accounted_cpu = health->accounted_cpu};
    VECTOR_FOR_EACH(sample, &profile->samples)
        count_sample(health, sample);
}

void profile_complete_names(Profile *profile) {
    Names *names = &profile->names;
    VECTOR_EXTEND_TO(&names->of_frame, profile->frames.count);
    for (uint32_t id = 1; id < profile->frames.count; id++) {
        if (names->of_frame.items[id].count)
            continue;
        const Frame *frame = &profile->frames.items[id];
        const char *path = profile->modules.items[frame->module].path;
        Call call = {.function = names_intern_nameless(names, frame->module, path, frame->address)};
        names_set_frame(names, id, &call, 1);
    }
}

const char *weight_name(const Profile *profile) {
    const Recording *recording = &profile->recording;
    if (recording->unit == UNIT_NANOSECONDS)
        return recording->wall ? "thread time" : "CPU time";
    return *recording->event ? recording->event : "samples";
}

const char *stack_end_name(StackEnd end) {
    return (const char *const[]){"complete", "truncated", "broken", "kernel_only"}[end];
}

const char *thread_state_name(ThreadState state) {
    return (const char *const[]){"running", "runnable", "blocked"}[state];
}
