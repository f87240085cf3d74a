#include "record/pipeline.h"

#include "record/walker.h"

struct Pipeline {
    PipelineOptions options;
    const Source *source;
    EventSink sink;
    Tracker tracker;
    Walker walker;
    Builder builder;
    Worker *namer, *writer;
    Part *part;
    uint64_t start_time; // of the present part, or 0 to take it from the source or the samples
    uint64_t first_sample_time, latest_time;
};

static void need_kernel_names(Pipeline *pipeline) {
    if (LIKELY(pipeline->builder.kernel_names))
        return;
    const KernelIdentity *kernel = &pipeline->source->kernel;
    pipeline->builder.kernel_names = kernel_names_create(kernel, pipeline->options.finder);
    pipeline->builder.kernel_id = kernel->is_running ? kernel_build_id() : kernel->build_id;
}

static void charge(Pipeline *pipeline, TrackedThread *thread, const Event *event) {
    if (UNLIKELY(!pipeline->first_sample_time))
        pipeline->first_sample_time = event->time;
    builder_charge(&pipeline->builder, thread, event->time, &event->sample);
}

static const UnwindResult *take_sample(Pipeline *pipeline, const Event *event) {
    TrackedThread *thread = tracker_thread(&pipeline->tracker, event->pid, event->tid);
    SampledStack stack =
        walker_walk(&pipeline->walker, &pipeline->tracker, thread, &event->sample, event->time);
    if (stack.kernel.count)
        need_kernel_names(pipeline);
    builder_set_stack(thread, &stack);
    charge(pipeline, thread, event);
    return event->sample.registers ? &pipeline->walker.walk : nullptr;
}

static const UnwindResult *deliver(void *context, const Event *event) {
    Pipeline *pipeline = context;
    Tracker *tracker = &pipeline->tracker;
    Profile *profile = pipeline->part->profile;
    pipeline->latest_time = MAX(pipeline->latest_time, event->time);
    switch (event->kind) {
    case EVENT_SAMPLE:
        return take_sample(pipeline, event);
    case EVENT_REPEAT:
        charge(pipeline, tracker_thread(tracker, event->pid, event->tid), event);
        break;
    case EVENT_MAP:
        tracker->binaries.recorded_clock = pipeline->source->written_clock;
        tracker->clock_origin = pipeline->source->clock_origin;
        tracker_map(tracker, event->pid, &event->map, event->time);
        break;
    case EVENT_FORK:
        tracker_fork(tracker, event->pid, event->tid, event->fork.parent_pid,
                     event->fork.parent_tid, event->time);
        break;
    case EVENT_EXEC:
        tracker_exec(tracker, event->pid, event->exec.name,
                     event->exec.predates ? 0 : MAX(event->time, 1));
        break;
    case EVENT_RENAME:
        tracker_rename(tracker, event->pid, event->tid, event->text);
        break;
    case EVENT_EXIT:
        tracker_exit(tracker, event->pid, event->tid, event->time);
        break;
    case EVENT_KERNEL_CODE:
        need_kernel_names(pipeline);
        kernel_names_add(pipeline->builder.kernel_names, event->kernel_code.start,
                         event->kernel_code.size, event->time, event->kernel_code.name);
        break;
    case EVENT_LOST_SAMPLES:
        profile->health.lost += event->count;
        break;
    case EVENT_LOST:
        profile->health.lost += event->count;
        tracker_lost(tracker);
        break;
    case EVENT_THROTTLED:
        profile->health.throttled += event->count;
        break;
    case EVENT_NOTE:
        profile_add_note(profile, event->text, 1);
        break;
    }
    return nullptr;
}

static void begin_part(Pipeline *pipeline, uint32_t serial) {
    pipeline->part =
        part_create(serial, pipeline->namer, pipeline->writer, pipeline->options.totals_only);
    builder_begin(&pipeline->builder, pipeline->part);
}

Error *pipeline_create(const PipelineOptions *options, const Source *source, Pipeline **result) {
    SCOPED(pipeline_destroy_scoped) Pipeline *pipeline = NEW(Pipeline);
    *pipeline = (Pipeline){*options, source, {deliver, pipeline}};
    finder_retain(options->finder);
    tracker_init(&pipeline->tracker, options->finder);
    pipeline->tracker.live = source->live;
    pipeline->tracker.keep_arguments = options->keep_arguments;
    pipeline->tracker.release_attachment = builder_release_thread;
    walker_init(&pipeline->walker,
                options->frame_limit ? options->frame_limit : DEFAULT_FRAME_LIMIT, options->stitch);
    TRY(worker_create("spoor-names", &pipeline->namer));
    TRY(worker_create("spoor-write", &pipeline->writer));
    begin_part(pipeline, 1);
    *result = TAKE(pipeline);
    return nullptr;
}

void pipeline_destroy(Pipeline *pipeline) {
    if (!pipeline)
        return;
    worker_destroy(pipeline->namer); // first, as it gives jobs to the writer
    worker_destroy(pipeline->writer);
    part_destroy(pipeline->part);
    builder_deinit(&pipeline->builder);
    walker_deinit(&pipeline->walker);
    tracker_deinit(&pipeline->tracker);
    finder_release(pipeline->options.finder);
    free(pipeline);
}

const EventSink *pipeline_sink(Pipeline *pipeline) {
    return &pipeline->sink;
}

Profile *pipeline_profile(Pipeline *pipeline) {
    return pipeline->part->profile;
}

void pipeline_write_to(Pipeline *pipeline, int fd) {
    pipeline->part->file.fd = fd;
}

static void describe(Pipeline *pipeline, uint64_t end_time) {
    Profile *profile = pipeline->part->profile;
    Recording recording = pipeline->source->recording;
    uint64_t start = pipeline->start_time   ? pipeline->start_time
                     : recording.start_time ? recording.start_time
                                            : pipeline->first_sample_time;
    // A file that relates its clock to the time of day does so at some moment of its own choice.
    if (recording.start_clock)
        recording.start_clock += start - recording.start_time;
    recording.start_time = start;
    recording.duration = start && end_time > start ? end_time - start : 0;
    if (!recording.interval && profile->health.samples)
        recording.interval = profile_total_weight(profile) / profile->health.samples;
    profile_describe(profile, &recording);
}

Error *pipeline_flush(Pipeline *pipeline) {
    describe(pipeline, pipeline->latest_time);
    part_flush(pipeline->part);
    tracker_sweep(&pipeline->tracker, pipeline->latest_time);
    return error_first(worker_take_error(pipeline->writer), worker_take_error(pipeline->namer));
}

bool pipeline_is_naming(Pipeline *pipeline) {
    return worker_backlog(pipeline->namer) > 0;
}

void pipeline_cut(Pipeline *pipeline, uint64_t time, ProfileConsumer *consumer, void *context) {
    describe(pipeline, time);
    Part *ended = pipeline->part;
    begin_part(pipeline, ended->serial + 1);
    pipeline->start_time = time;
    part_close(ended, consumer, context);
}

static Error *keep_profile(void *context, Profile *profile) {
    *(Profile **)context = profile;
    return nullptr;
}

Error *pipeline_finish(Pipeline *pipeline, uint64_t time, Profile **profile) {
    pipeline_cut(pipeline, time ? time : pipeline->latest_time, keep_profile, profile);
    Error *naming = worker_wait(pipeline->namer);
    return error_first(worker_wait(pipeline->writer), naming);
}
