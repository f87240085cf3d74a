#include "profile/turns.h"

#include "base/clock.h"

// A step is needed only where a stack is sampled again after one of its frames has had a turn.
enum { SPARE_STEPS = 1 << 24, STEPS_PER_SAMPLE = 32 };

// What a node stands for in the microseconds from `since` on, and before `until`.
typedef struct {
    uint64_t since, until;
    uint32_t node;
} Meaning;

typedef struct {
    Profile *profile;
    uint32_t *turns_before; // each frame's, and the last one's end
    uint32_t *frame_of_turn;
    Meaning *meanings; // by node, as last needed
    U32Vector path;
    size_t steps;
} Sorter;

static void sorter_deinit(Sorter *sorter) {
    free(sorter->turns_before);
    free(sorter->frame_of_turn);
    free(sorter->meanings);
    VECTOR_FREE(&sorter->path);
}

static int compare_turns(const void *a, const void *b) {
    const Turn *first = a;
    const Turn *second = b;
    return COMPARE(first->frame, second->frame) ?: COMPARE(first->since, second->since);
}

static uint32_t frame_of_turn(Sorter *sorter, size_t index) {
    Profile *profile = sorter->profile;
    uint32_t *id = &sorter->frame_of_turn[index];
    if (!*id) {
        const Turn *turn = &profile->names.turns.items[index];
        Frame frame = profile->frames.items[turn->frame];
        frame.variant = VARIANT_FIRST_FREE + (uint32_t)index;
        *id = (uint32_t)VECTOR_PUSH(&profile->frames, frame);
        names_set_frame(&profile->names, *id, &turn->call, 1);
    }
    return *id;
}

static Meaning add_callee(Sorter *sorter, Meaning meaning, uint32_t frame, uint64_t time) {
    const Turn *turns = sorter->profile->names.turns.items;
    size_t first = sorter->turns_before[frame];
    size_t end = sorter->turns_before[frame + 1];
    size_t next = first + COUNT_AT_MOST(turns + first, end - first, since, time);
    if (next < end)
        meaning.until = MIN(meaning.until, turns[next].since);
    if (next > first) {
        meaning.since = MAX(meaning.since, turns[next - 1].since);
        frame = frame_of_turn(sorter, next - 1);
    }
    meaning.node = profile_intern_stack(sorter->profile, meaning.node, frame);
    return meaning;
}

static bool holds_at(const Meaning *meaning, uint64_t time) {
    return time >= meaning->since && time < meaning->until;
}

static uint32_t stack_at(Sorter *sorter, uint32_t node, uint64_t time) {
    Profile *profile = sorter->profile;
    Meaning *meanings = sorter->meanings;
    for (; !holds_at(&meanings[node], time); node = profile->stacks.items[node].caller)
        VECTOR_PUSH(&sorter->path, node);
    sorter->steps += sorter->path.count;
    while (sorter->path.count) {
        uint32_t callee = sorter->path.items[--sorter->path.count];
        meanings[callee] =
            add_callee(sorter, meanings[node], profile->stacks.items[callee].frame, time);
        node = callee;
    }
    return meanings[node].node;
}

void profile_apply_turns(Profile *profile) {
    Names *names = &profile->names;
    if (!names->turns.count)
        return;
    SCOPED(sorter_deinit)
    Sorter sorter = {profile, NEW_ARRAY(uint32_t, profile->frames.count + 1),
                     NEW_ARRAY(uint32_t, names->turns.count),
                     NEW_ARRAY(Meaning, profile->stacks.count)};
    VECTOR_SORT(&names->turns, compare_turns);
    VECTOR_FOR_EACH(turn, &names->turns)
        sorter.turns_before[turn->frame + 1]++;
    for (size_t frame = 0; frame < profile->frames.count; frame++)
        sorter.turns_before[frame + 1] += sorter.turns_before[frame];
    sorter.meanings[0].until = UINT64_MAX;
    size_t limit = profile->stacks.count + STEPS_PER_SAMPLE * profile->samples.count + SPARE_STEPS;
    VECTOR_FOR_EACH(sample, &profile->samples) {
        uint64_t time = sample->time / MICROSECOND;
        if (sorter.steps <= limit || holds_at(&sorter.meanings[sample->stack], time)) {
            sample->stack = stack_at(&sorter, sample->stack, time);
            continue;
        }
        profile->health.ends[sample->end]--;
        profile->health.ends[END_TRUNCATED]++;
        sample->stack = 0;
        sample->end = END_TRUNCATED;
        profile_add_note(profile,
                         "JIT code was replaced too often to follow, so stacks are left out", 1);
    }
    VECTOR_FREE(&names->turns);
}
