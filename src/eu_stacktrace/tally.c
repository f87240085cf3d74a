#include "eu_stacktrace/tally.h"

#include <inttypes.h>

#include "base/text.h"

// eu-stacktrace's words, from best to worst. Its "ebl" is any way of unwinding without CFI.
typedef enum { METHOD_NONE, METHOD_INITIAL, METHOD_CFI, METHOD_FALLBACK } Method;
static const char *const method_names[] = {"none", "initial", "eh_frame", "ebl"};

typedef struct ProcessTally {
    pid_t pid;
    size_t deepest;
    uint64_t received, lost, cut;
    Method last, worst;
} ProcessTally;

static Method method_of(const UnwindResult *walk, size_t index) {
    return !index                                                           ? METHOD_INITIAL
           : walk->frames[index].flags & (FRAME_GUESSED | FRAME_BY_POINTER) ? METHOD_FALLBACK
                                                                            : METHOD_CFI;
}

static const char *name_of(const SampleTally *tally, pid_t pid) {
    const char *name = map_get_pointer(&tally->name_of_pid, (uint32_t)pid);
    return name && *name ? name : "<unknown>";
}

static void set_name(SampleTally *tally, pid_t pid, const char *name) {
    SCOPED_FREE char *clean = text_clean(name);
    map_put_pointer(&tally->name_of_pid, (uint32_t)pid, strings_keep(&tally->names, clean));
}

static void count_sample(SampleTally *tally, const Event *event, const UnwindResult *walk) {
    uint64_t *number = map_at(&tally->number_of_pid, (uint32_t)event->pid);
    if (!*number)
        *number = VECTOR_PUSH(&tally->processes, (ProcessTally){event->pid}) + 1;
    ProcessTally *process = &tally->processes.items[*number - 1];
    process->received++;
    process->deepest = MAX(process->deepest, walk ? walk->count : event->sample.user.count);
    if (!walk || !walk->count)
        return;
    bool is_cut = walk->end != END_COMPLETE && walk->count < walk->capacity;
    process->cut += is_cut;
    process->lost += is_cut && walk->count <= 2;
    process->last = method_of(walk, walk->count - 1);
    process->worst =
        MAX(process->worst,
            walk->flags & (FRAME_GUESSED | FRAME_BY_POINTER) ? METHOD_FALLBACK : process->last);
}

static void log_sample(const SampleTally *tally, const Profile *profile, const Event *event,
                       const UnwindResult *walk) {
    fprintf(stderr, "sample: pid %d (%s), tid %d, ", event->pid, name_of(tally, event->pid),
            event->tid);
    if (!walk) {
        fprintf(stderr, "%zu frames given\n", event->sample.user.count);
        return;
    }
    fprintf(stderr, "%zu frames unwound, %s\n", walk->count, stack_end_name(walk->end));
    bool has_ids = tally->log_level >= LOG_BUILD_IDS && event->sample.weight;
    uint32_t stack = has_ids ? VECTOR_LAST(&profile->samples).stack : 0;
    for (size_t index = 0; index < event->sample.kernel.count; index++)
        stack = profile->stacks.items[stack].caller;
    for (size_t index = 0; tally->log_level >= LOG_FRAMES && index < walk->count; index++) {
        const UnwindFrame *frame = &walk->frames[index];
        const Frame *row = &profile->frames.items[profile->stacks.items[stack].frame];
        const BuildId *id = &profile->modules.items[row->module].build_id;
        fprintf(stderr, "  frame %zu: pc %" PRIx64 " sp %" PRIx64 " [%s]%s%s\n", index,
                frame_pc(frame), frame->sp, method_names[method_of(walk, index)],
                id->size ? " build id " : "", build_id_text(id).text);
        stack = profile->stacks.items[stack].caller;
    }
}

static const UnwindResult *deliver(void *context, const Event *event) {
    SampleTally *tally = context;
    Pipeline *pipeline = tally->pipeline ? tally->pipeline : session_pipeline(tally->session);
    if (event->kind == EVENT_EXEC)
        set_name(tally, event->pid, event->exec.name);
    else if (event->kind == EVENT_RENAME && event->pid == event->tid)
        set_name(tally, event->pid, event->text);
    else if (event->kind == EVENT_FORK && event->pid != event->fork.parent_pid)
        set_name(tally, event->pid, name_of(tally, event->fork.parent_pid));
    if (event->kind != EVENT_SAMPLE)
        return sink_deliver(pipeline_sink(pipeline), event);

    Event passed = *event;
    if (!tally->needs_profile && tally->log_level < LOG_BUILD_IDS)
        passed.sample.weight = 0;
    const UnwindResult *walk = sink_deliver(pipeline_sink(pipeline), &passed);
    if (event->sample.weight)
        count_sample(tally, event, walk);
    if (event->sample.weight && tally->log_level)
        log_sample(tally, pipeline_profile(pipeline), &passed, walk);
    return walk;
}

void tally_init(SampleTally *tally, LogLevel log_level, bool needs_profile) {
    *tally =
        (SampleTally){{deliver, tally}, .log_level = log_level, .needs_profile = needs_profile};
}

void tally_deinit(SampleTally *tally) {
    session_destroy(TAKE(tally->session));
    VECTOR_FREE(&tally->processes);
    map_deinit(&tally->number_of_pid);
    map_deinit(&tally->name_of_pid);
    strings_deinit(&tally->names);
}

static int compare_pids(const void *a, const void *b) {
    return COMPARE(((const ProcessTally *)a)->pid, ((const ProcessTally *)b)->pid);
}

// The lines keep eu-stacktrace's shape, for the scripts that read them.
void tally_print(SampleTally *tally, FILE *out) {
    VECTOR_SORT(&tally->processes, compare_pids);
    map_clear(&tally->number_of_pid);
    uint64_t received = 0;
    uint64_t lost = 0;
    fputs("\n=== pid / sample counts ===\n", out);
    VECTOR_FOR_EACH(process, &tally->processes) {
        fprintf(out,
                "%d %s -- max %zu frames, received %" PRIu64 " samples, lost %" PRIu64
                " samples (%.1f%%) (last %s, worst %s)",
                process->pid, name_of(tally, process->pid), process->deepest, process->received,
                process->lost, 100.0 * (double)process->lost / (double)process->received,
                method_names[process->last], method_names[process->worst]);
        if (process->cut)
            fprintf(out, ", %" PRIu64 " stacks cut", process->cut);
        fputc('\n', out);
        received += process->received;
        lost += process->lost;
    }
    fprintf(out,
            "===\nTOTAL -- received %" PRIu64 " samples, lost %" PRIu64
            " samples, loaded %zu processes\n",
            received, lost, tally->processes.count);
}
