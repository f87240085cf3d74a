#include "report/thread_stacks.h"

#include "base/file.h"

enum { THREADS_LISTED = 12 };

typedef VECTOR(const Sample *) Group;

static int compare_groups(const void *a, const void *b) {
    const Group *left = a;
    const Group *right = b;
    return left->count != right->count ? COMPARE(left->count, right->count)
                                       : COMPARE(left->items[0], right->items[0]);
}

static void print_threads(const Screen *screen, const Profile *profile, const Group *group) {
    screen_print(screen, STYLE_BOLD, "\n%zu %s %s:", group->count,
                 group->count == 1 ? "thread" : "threads",
                 thread_state_name(group->items[0]->state));
    for (size_t i = 0; i < MIN(group->count, THREADS_LISTED); i++) {
        const Thread *thread = &profile->threads.items[group->items[i]->thread];
        screen_print(screen, STYLE_PLAIN, "%s %d (", i ? "," : "", thread->tid);
        screen_print_text(screen, STYLE_PLAIN, thread->name, UNLIMITED_WIDTH);
        fputc(')', screen->out);
    }
    if (group->count > THREADS_LISTED)
        screen_print(screen, STYLE_PLAIN, " and %zu more", group->count - THREADS_LISTED);
    fputc('\n', screen->out);
}

static void print_call(const Screen *screen, const Profile *profile, const Call *call,
                       const Module *module) {
    const Names *names = &profile->names;
    screen_print_text(screen, STYLE_PLAIN, names_function(names, call->function), UNLIMITED_WIDTH);
    if (call->file) {
        screen_print(screen, STYLE_DIM, " at ");
        screen_print_text(screen, STYLE_GOOD, names_text(names, call->file), UNLIMITED_WIDTH);
        if (call->line)
            screen_print(screen, STYLE_GOOD, ":%u", call->line);
    } else if (*module->path && !names->functions.items[call->function].nameless) {
        screen_print(screen, STYLE_DIM, " in ");
        screen_print_text(screen, STYLE_DIM, path_base_name(module->path), UNLIMITED_WIDTH);
    }
}

static void print_stack(const Screen *screen, const Profile *profile, const Sample *sample) {
    size_t number = 0;
    for (uint32_t node = sample->stack; node; node = profile->stacks.items[node].caller) {
        uint32_t frame = profile->stacks.items[node].frame;
        const Module *module = &profile->modules.items[profile->frames.items[frame].module];
        size_t depth;
        const Call *calls = profile_calls(profile, frame, &depth);
        for (size_t level = 0; level < depth; level++) {
            screen_print(screen, STYLE_DIM, "  #%-3zu ", number++);
            print_call(screen, profile, &calls[level], module);
            if (level + 1 < depth)
                screen_print(screen, STYLE_DIM, " (inlined)");
            fputc('\n', screen->out);
        }
    }
    if (sample->end != END_COMPLETE)
        screen_print(screen, STYLE_WARM, "  [%s]\n", stack_end_name(sample->end));
    if (sample->flags & SAMPLE_GUESSED)
        screen_print(screen, STYLE_WARM, "  [a frame was found by a checked guess]\n");
}

void thread_stacks_print(const Screen *screen, const Profile *profile) {
    SCOPED_VECTOR VECTOR(Group) groups = {};
    VECTOR_RESERVE(&groups, 1);
    SCOPED(map_deinit) Map numbers = {};
    VECTOR_FOR_EACH(sample, &profile->samples) {
        uint64_t *number =
            map_at(&numbers, pair_key(sample->stack, sample->end * STATE_COUNT + sample->state));
        if (!*number)
            *number = VECTOR_PUSH(&groups, (Group){}) + 1;
        Group *group = &groups.items[*number - 1];
        VECTOR_PUSH(group, sample);
    }
    VECTOR_SORT(&groups, compare_groups);

    const Process *process = profile_process_of(profile, &profile->samples.items[0]);
    screen_print(screen, STYLE_BOLD, "Process %d (", process->pid);
    screen_print_text(screen, STYLE_BOLD, process->name, UNLIMITED_WIDTH);
    screen_print(screen, STYLE_BOLD, "), %zu %s\n", profile->samples.count,
                 profile->samples.count == 1 ? "thread" : "threads");
    VECTOR_FOR_EACH(group, &groups) {
        print_threads(screen, profile, group);
        print_stack(screen, profile, group->items[0]);
        VECTOR_FREE(group);
    }
}
