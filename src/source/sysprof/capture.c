#include "source/sysprof/capture.h"

#include "base/arena.h"
#include "source/sysprof/decoder.h"

// Sysprof empties each CPU's ring only when that fills up, so a MAP frame can come long after the
// samples that need it. A file is sorted whole, and a stream in batches of this size.
constexpr size_t BATCH_LIMIT = 64 * MIB;

enum { FRAMES_PER_POLL = 4096 };

typedef struct {
    uint64_t time;
    const uint8_t *data;
    uint32_t arrival;
    uint16_t size;
    uint8_t type;
} Held;

typedef struct {
    Source source;
    SysprofReader reader;
    SysprofDecoder decoder;
    SysprofObserver *observer;
    void *context;

    VECTOR(Held) batch;
    size_t next;
    Arena copies;
    bool is_read;
    Map started; // the pids that the tracker knows how to begin
} Capture;

static Capture *capture_of(const Source *source) {
    return CONTAINER_OF(source, Capture, source);
}

static void handle(Capture *capture, Bytes bytes, const EventSink *sink) {
    Cursor body;
    SysprofFrame frame = sysprof_reader_parse(&capture->reader, bytes, &body);
    pid_t tid = 0;
    const UnwindResult *walk = sysprof_decode(&capture->decoder, &frame, body, sink, &tid);
    if (capture->observer)
        capture->observer(capture->context, &capture->reader, bytes, tid, walk);
}

static void end(Capture *capture, const EventSink *sink) {
    capture->source.ended = true;
    if (capture->reader.problem)
        sink_note(sink, capture->reader.problem);
}

static int compare_held(const void *left, const void *right) {
    const Held *a = left;
    const Held *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->arrival, b->arrival);
}

static void read_batch(Capture *capture, const EventSink *sink) {
    Input *input = capture->reader.input;
    arena_deinit(&capture->copies);
    capture->batch.count = capture->next = 0;
    bool is_sorted = true;
    while (!capture->is_read && capture->copies.total < BATCH_LIMIT) {
        Bytes bytes = sysprof_reader_next(&capture->reader);
        capture->is_read = !bytes.size;
        Cursor body;
        SysprofFrame frame = sysprof_reader_parse(&capture->reader, bytes, &body);
        if (frame.type == SYSPROF_JITMAP || frame.type == SYSPROF_FILE_CHUNK) {
            handle(capture, bytes, sink);
        } else if (sysprof_is_decoded(frame.type)) {
            if (!input->mapped.data)
                bytes.data =
                    memcpy(arena_allocate(&capture->copies, bytes.size), bytes.data, bytes.size);
            is_sorted &= !capture->batch.count || VECTOR_LAST(&capture->batch).time <= frame.time;
            VECTOR_PUSH(&capture->batch, (Held){frame.time, bytes.data, capture->batch.count,
                                                frame.size, frame.type});
        }
        input_release(input, input->offset);
    }
    input->released = 0;
    if (!is_sorted)
        VECTOR_SORT(&capture->batch, compare_held);
}

// Processes that were running already are described while they are being sampled. So unless a
// process is forked first, its name and maps also go ahead of everything, the earliest last.
static void describe_early(Capture *capture, const EventSink *sink) {
    SCOPED_VECTOR VECTOR(Bytes) early = {};
    SCOPED_VECTOR PidVector described = {};
    VECTOR_FOR_EACH(held, &capture->batch) {
        if (held->type != SYSPROF_FORK && held->type != SYSPROF_MAP &&
            held->type != SYSPROF_PROCESS)
            continue;
        Cursor body;
        Bytes bytes = {held->data, held->size};
        pid_t pid = sysprof_reader_parse(&capture->reader, bytes, &body).pid;
        if (held->type == SYSPROF_FORK) {
            *map_at(&capture->started, cursor_u32(&body)) = true;
        } else if (!map_get(&capture->started, (uint32_t)pid)) {
            VECTOR_PUSH(&early, bytes);
            VECTOR_PUSH(&described, pid);
        }
    }
    while (early.count)
        handle(capture, early.items[--early.count], sink);
    VECTOR_FOR_EACH(pid, &described)
        *map_at(&capture->started, (uint32_t)*pid) = true;
}

static Error *poll_sorted(Source *source, const EventSink *sink, [[maybe_unused]] int wake_fd,
                          [[maybe_unused]] uint64_t deadline) {
    Capture *capture = capture_of(source);
    Input *input = capture->reader.input;
    if (capture->next == capture->batch.count) {
        read_batch(capture, sink);
        describe_early(capture, sink);
    }
    size_t stop = MIN(capture->batch.count, capture->next + FRAMES_PER_POLL);
    for (; capture->next < stop; capture->next++) {
        const Held *held = &capture->batch.items[capture->next];
        handle(capture, (Bytes){held->data, held->size}, sink);
    }
    if (input->mapped.data && stop) {
        source->progress = (double)stop / (double)capture->batch.count;
        input_release(input, (uint64_t)(source->progress * (double)input->mapped.size));
    }
    if (capture->is_read && stop == capture->batch.count)
        end(capture, sink);
    return nullptr;
}

static Error *poll_arrivals(Source *source, const EventSink *sink, [[maybe_unused]] int wake_fd,
                            [[maybe_unused]] uint64_t deadline) {
    Capture *capture = capture_of(source);
    for (size_t count = 0; count < FRAMES_PER_POLL; count++) {
        Bytes bytes = sysprof_reader_next(&capture->reader);
        if (!bytes.size) {
            end(capture, sink);
            break;
        }
        handle(capture, bytes, sink);
        if (!sysprof_reader_is_ready(&capture->reader))
            break;
    }
    input_release(capture->reader.input, capture->reader.input->offset);
    return nullptr;
}

static void add_names(Source *source, Profile *profile) {
    Capture *capture = capture_of(source);
    sysprof_names_apply(&capture->decoder.names, capture->reader.swapped, profile);
}

static void destroy(Source *source) {
    Capture *capture = capture_of(source);
    sysprof_reader_deinit(&capture->reader);
    sysprof_decoder_deinit(&capture->decoder);
    VECTOR_FREE(&capture->batch);
    arena_deinit(&capture->copies);
    map_deinit(&capture->started);
    free(capture);
}

static Error *create(Input *input, const SourceOps *ops, Source **result) {
    Capture *capture = NEW(Capture);
    capture->source.ops = ops;
    SCOPED(source_destroy_scoped) Source *source = &capture->source;
    TRY(sysprof_reader_init(&capture->reader, input));
    // A capture does not say what was counted, or how often.
    source->recording = (Recording){.source = "sysprof",
                                    .event = BARE_COUNTS_EVENT,
                                    .unit = UNIT_EVENTS,
                                    .interval = 1,
                                    .start_time = sysprof_reader_start_time(&capture->reader),
                                    .start_clock = sysprof_reader_start_clock(&capture->reader)};
    *result = TAKE(source);
    return nullptr;
}

Error *sysprof_capture_open(Input *input, [[maybe_unused]] const char *event, Source **source) {
    static const SourceOps ops = {.poll = poll_sorted, .add_names = add_names, .destroy = destroy};
    return create(input, &ops, source);
}

Error *sysprof_capture_follow(Input *input, SysprofObserver *observer, void *context,
                              Source **source) {
    static const SourceOps ops = {.poll = poll_arrivals, .destroy = destroy};
    TRY(create(input, &ops, source));
    Capture *capture = capture_of(*source);
    capture->observer = observer;
    capture->context = context;
    capture->decoder.may_use_proc = true;
    return nullptr;
}

const SysprofReader *sysprof_capture_reader(const Source *source) {
    return &capture_of(source)->reader;
}
