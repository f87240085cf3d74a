#include "source/perf_data/perf_data_source.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/text.h"
#include "object/object.h"
#include "source/order.h"
#include "source/perf_data/catalog.h"
#include "source/perf_data/records.h"

enum { RECORDS_PER_POLL = 256, PIPE_HEADER_SIZE = 16, MAX_STREAMS = 4096 };

// Where perf marks no rounds, records wait for their turn until this many are waiting.
constexpr size_t MOST_WAITING = 1 << 20;
constexpr size_t MOST_HELD = 512 * MIB;
// A mapped file's pages are given back after this much was read or delivered.
constexpr size_t MOST_TOUCHED = 8 * MIB;
// Those of waiting records stay, up to this much, as mapping them twice can be a third of the work.
constexpr size_t MOST_KEPT = 80 * MIB;
constexpr size_t PIPED_FILE_LIMIT = 16384 * MIB;

typedef struct {
    Input own_input;
    RecordReader reader;
    uint64_t latest_time;
} Stream;

typedef struct {
    Source source;
    const char *name;
    const char *wanted_event;
    Catalog catalog;
    VECTOR(Stream) streams;
    OrderQueue queue;
    uint64_t latest_time, round_time;   // the highest seen, and that as of the last round's end
    uint64_t round_offset, done_offset; // where the last round ended, and the one before
    uint64_t total_size, touched;
    bool has_chosen;
    bool is_unfinished; // perf did not get to write the end of the file
} PerfData;

bool perf_data_recognize(Bytes start) {
    size_t size = strlen(PERF_DATA_MAGIC);
    return start.size >= size && (memcmp(start.data, PERF_DATA_MAGIC, size) == 0 ||
                                  memcmp(start.data, PERF_DATA_SWAPPED_MAGIC, size) == 0);
}

// A waiting record's tag is its block, or else the number of its mapped stream, made odd.
static RecordBlock *block_of(const OrderItem *item) {
    return item->tag & 1 ? nullptr : (RecordBlock *)(uintptr_t)item->tag;
}

static void destroy(Source *source) {
    PerfData *file = CONTAINER_OF(source, PerfData, source);
    for (OrderItem item; order_pop(&file->queue, UINT64_MAX, &item);)
        record_block_release(block_of(&item));
    order_deinit(&file->queue);
    VECTOR_FOR_EACH(stream, &file->streams) {
        record_reader_deinit(&stream->reader);
        input_deinit(&stream->own_input);
    }
    VECTOR_FREE(&file->streams);
    catalog_deinit(&file->catalog);
    free(file);
}

// Compressed and piped recordings have no build ids. On the machine that made them, the vdso is
// ours, and a binary written after the recording is not the one that ran.
static void use_this_machine(PerfData *file) {
    const Recording *recording = &file->catalog.recording;
    struct utsname system;
    if (uname(&system) != 0 || !recording->host || strcmp(recording->host, system.nodename) != 0)
        return;
    struct stat status;
    if (fstat(file->streams.items[0].reader.input->fd, &status) == 0 && S_ISREG(status.st_mode))
        file->source.written_clock = time_of(status.st_mtim);
    if (!recording->kernel_release || strcmp(recording->kernel_release, system.release) != 0 ||
        catalog_build_id(&file->catalog, VDSO_PATH))
        return;
    SCOPED(object_release_scoped) Object *vdso = nullptr;
    error_free(object_of_own_vdso(&vdso));
    if (vdso)
        catalog_add_build_id(&file->catalog, VDSO_PATH, vdso->build_id);
}

// Only `perf record -k` relates its clock to the time of day. The default clock counts from the
// boot, and is not kept in step: NTP may move the two apart by a part in 2,000.
static uint64_t find_clock_origin(const Source *source) {
    const Recording *recording = &source->recording;
    if (recording->start_clock)
        return recording->start_clock - MIN(recording->start_time, recording->start_clock);
    uint64_t uptime = clock_read(CLOCK_BOOTTIME);
    uint64_t boot = clock_read(CLOCK_REALTIME) - uptime;
    return source->written_clock > boot ? boot - MIN(uptime / 2000, boot) : 0;
}

// A pipe has told all about itself by its first kernel record.
static Error *choose_event(PerfData *file) {
    file->has_chosen = true;
    TRY(error_context(catalog_choose(&file->catalog, file->wanted_event), "%s", file->name));
    Source *source = &file->source;
    source->recording = file->catalog.recording;
    source->recording.source = "perf.data";
    source->kernel.release = source->recording.kernel_release;
    const BuildId *kernel = catalog_build_id(&file->catalog, PERF_DATA_KERNEL_NAME);
    source->kernel.build_id = kernel ? *kernel : (BuildId){};
    use_this_machine(file);
    source->clock_origin = find_clock_origin(source);
    return nullptr;
}

// The kernel's image is "[kernel.kallsyms]SYMBOL", with that symbol's address as its offset.
static void note_kernel_map(PerfData *file, const MapEvent *map) {
    if (!text_starts_with(map->path, PERF_DATA_KERNEL_NAME))
        return;
    KernelIdentity *kernel = &file->source.kernel;
    kernel->anchor = strings_keep(&file->catalog.text, map->path + strlen(PERF_DATA_KERNEL_NAME));
    kernel->anchor_address = map->offset;
    if (map->build_id)
        kernel->build_id = *map->build_id;
}

static void deliver(PerfData *file, Bytes record, const EventSink *sink) {
    const CatalogEvent *origin = catalog_event_of(&file->catalog, record);
    DecodedRecord decoded;
    Event *event = &decoded.event;
    DecodedKind kind = perf_decode(&origin->layout, record, &decoded);
    if (kind == DECODED_MALFORMED)
        sink_note(sink, "a damaged record was skipped");
    if (kind == DECODED_KERNEL_MAP)
        note_kernel_map(file, &event->map);
    // Thread 0 is a CPU with nothing to do.
    if (kind != DECODED_EVENT || (event->kind == EVENT_SAMPLE && !event->tid &&
                                  (origin->attr.sample_type & PERF_SAMPLE_TID)))
        return;
    bool is_other_vdso = event->kind == EVENT_MAP && event->map.end <= UINT32_MAX &&
                         file->source.recording.arch == ARCH_X86_64 &&
                         strcmp(event->map.path, VDSO_PATH) == 0;
    if (event->kind == EVENT_MAP && !event->map.build_id)
        event->map.build_id =
            catalog_build_id(&file->catalog, is_other_vdso ? "[vdso32]" : event->map.path);
    if (event->kind == EVENT_EXEC && !file->source.recording.target && !event->exec.predates)
        file->source.recording.target = strings_keep(&file->catalog.text, event->exec.name);
    sink_deliver(sink, event);
}

static struct perf_event_header header_at(const void *record) {
    struct perf_event_header header;
    memcpy(&header, record, sizeof header);
    return header;
}

static void touch(PerfData *file, size_t size) {
    file->touched += size;
    if (file->touched < MOST_TOUCHED)
        return;
    file->touched = 0;
    VECTOR_FOR_EACH(stream, &file->streams) {
        Input *input = stream->reader.input;
        input_release(input, input->offset - MIN(input->offset - file->done_offset,
                                                 MOST_KEPT / file->streams.count));
    }
}

static bool deliver_next(PerfData *file, uint64_t limit, const EventSink *sink) {
    OrderItem item;
    if (!order_pop(&file->queue, limit, &item))
        return false;
    Bytes record = {item.pointer, header_at(item.pointer).size};
    if (order_count(&file->queue))
        perf_record_expect(order_peek(&file->queue), record.size);
    deliver(file, record, sink);
    touch(file, record.size);
    if (!block_of(&item))
        input_revisit(file->streams.items[item.tag >> 1].reader.input, record.data);
    record_block_release(block_of(&item));
    return true;
}

static Error *take_tool_record(PerfData *file, Bytes record, const EventSink *sink) {
    if (header_at(record.data).type != PERF_TOOL_FINISHED_ROUND)
        return error_context(catalog_read_record(&file->catalog, record), "%s", file->name);
    // Neighbouring rounds overlap in time: only the one after next is sure to be later.
    while (!file->catalog.is_folder && deliver_next(file, file->round_time, sink))
        continue;
    file->round_time = file->latest_time;
    if (!file->catalog.is_folder) {
        file->done_offset = file->round_offset;
        file->round_offset = file->streams.items[0].reader.input->offset;
    }
    return nullptr;
}

static Error *take_record(PerfData *file, Stream *stream, StoredRecord record,
                          const EventSink *sink) {
    uint32_t type = header_at(record.bytes.data).type;
    touch(file, record.bytes.size);
    Error *error = type >= PERF_TOOL_ATTR ? take_tool_record(file, record.bytes, sink)
                   : file->has_chosen     ? nullptr
                                          : choose_event(file);
    const CatalogEvent *origin =
        error || type >= PERF_TOOL_ATTR ? nullptr : catalog_event_of(&file->catalog, record.bytes);
    if (!origin || (type == PERF_RECORD_SAMPLE && !origin->chosen)) {
        record_block_release(record.block);
        return error;
    }
    uint64_t time = perf_record_time(&origin->layout, record.bytes);
    stream->latest_time = MAX(stream->latest_time, time);
    file->latest_time = MAX(file->latest_time, time);
    order_push(&file->queue, time, record.bytes.data,
               record.block ? (uintptr_t)record.block
                            : (uint64_t)(stream - file->streams.items) << 1 | 1);
    while ((order_count(&file->queue) > MOST_WAITING ||
            stream->reader.held > MAX(MOST_HELD / file->streams.count, 8 * MIB)) &&
           deliver_next(file, UINT64_MAX, sink))
        continue;
    return nullptr;
}

static void end_stream(PerfData *file, const Stream *stream, const EventSink *sink) {
    const RecordReader *reader = &stream->reader;
    if (reader->state == RECORDS_ENDED && !file->is_unfinished)
        return;
    SCOPED_FREE char *note = memory_printf(
        "%s is %s at byte %" PRIu64 "; read up to there", path_base_name(reader->input->name),
        reader->state == RECORDS_DAMAGED ? "damaged" : "cut short", reader->input->offset);
    sink_note(sink, note);
}

// The stream that lags most, so that the records of a folder wait as briefly as they can.
static Stream *next_stream(PerfData *file) {
    Stream *next = nullptr;
    uint64_t done = 0;
    VECTOR_FOR_EACH(stream, &file->streams) {
        done += stream->reader.input->offset;
        if (stream->reader.state == RECORDS_OPEN &&
            (!next || stream->latest_time < next->latest_time))
            next = stream;
    }
    file->source.progress = file->total_size ? (double)done / (double)file->total_size : 0;
    return next;
}

static Error *poll_file(Source *source, const EventSink *sink, [[maybe_unused]] int wake_fd,
                        [[maybe_unused]] uint64_t deadline) {
    PerfData *file = CONTAINER_OF(source, PerfData, source);
    Stream *stream = next_stream(file);
    for (int count = 0; stream && count < RECORDS_PER_POLL; count++) {
        StoredRecord record;
        if (!record_reader_next(&stream->reader, &record)) {
            end_stream(file, stream, sink);
            break;
        }
        TRY(take_record(file, stream, record, sink));
    }
    if (!stream && !file->has_chosen)
        TRY(choose_event(file));
    for (int count = 0; !stream && !source->ended && count < 4 * RECORDS_PER_POLL; count++)
        source->ended = !deliver_next(file, UINT64_MAX, sink);
    return nullptr;
}

static Error *open_folder(PerfData *file) {
    for (int number = 0; number < MAX_STREAMS; number++) {
        SCOPED_FREE char *path = memory_printf("%s.%d", file->name, number);
        if (access(path, F_OK) != 0)
            break;
        VECTOR_PUSH(&file->streams, (Stream){.reader = {.end = UINT64_MAX}});
        TRY(input_open(&VECTOR_LAST(&file->streams).own_input, path));
    }
    for (size_t index = 1; index < file->streams.count; index++) {
        Stream *stream = &file->streams.items[index];
        stream->reader.input = &stream->own_input;
        file->total_size += stream->own_input.mapped.size;
    }
    return nullptr;
}

static Error *read_header(PerfData *file, Input *input) {
    Cursor start = cursor_over(input_peek(input, PIPE_HEADER_SIZE));
    if (cursor_u8(&start) != PERF_DATA_MAGIC[0])
        return error_new("it is from a big-endian machine, which is not supported");
    cursor_seek(&start, offsetof(PerfFileHeader, size));
    PerfSection data = {PIPE_HEADER_SIZE, UINT64_MAX - PIPE_HEADER_SIZE};
    if (cursor_u64(&start) != PIPE_HEADER_SIZE) {
        // The build ids are at the end, so a file that comes through a pipe is read whole first.
        Bytes whole = input->mapped;
        if (!whole.data) {
            TRY(input_peek_rest(input, PIPED_FILE_LIMIT, &whole));
            Stream *stream = &file->streams.items[0];
            input_init_bytes(&stream->own_input, input->name, whole);
            input = &stream->own_input;
        }
        bool is_whole;
        TRY(catalog_read_file(&file->catalog, whole, &data, &is_whole));
        file->is_unfinished = !is_whole;
    }
    file->total_size = input->mapped.size;
    input_skip(input, data.offset);
    if (file->catalog.is_folder)
        TRY(open_folder(file));
    file->streams.items[0].reader = (RecordReader){input, data.offset + data.size};
    return nullptr;
}

Error *perf_data_open(Input *input, const char *event, Source **result) {
    static const SourceOps ops = {.poll = poll_file, .destroy = destroy};
    PerfData *file = NEW(PerfData);
    *file = (PerfData){{&ops}, input->name, event, .catalog.recording.arch = ARCH_HOST};
    SCOPED(source_destroy_scoped) Source *source = &file->source;
    // Readers point into this, so it must never move.
    VECTOR_RESERVE(&file->streams, MAX_STREAMS + 1);
    VECTOR_EXTEND_TO(&file->streams, 1);
    TRY(error_context(read_header(file, input), "%s", input->name));
    *result = TAKE(source);
    return nullptr;
}
