// Sysprof knows no inlined calls and finds names by address, so each function gets an address of
// its own, and the embedded symbol table names those.
#include "export/sysprof.h"

#include <linux/perf_event.h>

#include "base/file.h"
#include "base/text.h"
#include "export/marks.h"
#include "export/timeline.h"
#include "format/sysprof.h"

constexpr uint64_t USER_BASE = 0x10000;
constexpr uint64_t KERNEL_BASE = 0xffff800000000000;

// A frame lies inside its function's slot, so it is found whether or not a reader steps back from
// a return address, or counts a symbol's end as part of it.
enum { SLOT_SIZE = 16, SYMBOL_SIZE = 8, FRAME_OFFSET = 4 };

typedef struct {
    const Profile *profile;
    FILE *out;
    Buffer frames;
    Paths paths;
    Ticker ticker;
    int32_t *pids;
    bool *announced;     // by process
    uint32_t *last_user; // by function: the pid that was last seen to need it
    Map needed;          // pid and function
    U32Vector functions;
    U64Vector addresses;
} Writer;

static void writer_deinit(Writer *writer) {
    VECTOR_FREE(&writer->frames);
    paths_deinit(&writer->paths);
    ticker_deinit(&writer->ticker);
    free(writer->pids);
    free(writer->announced);
    free(writer->last_user);
    map_deinit(&writer->needed);
    VECTOR_FREE(&writer->functions);
    VECTOR_FREE(&writer->addresses);
}

static void flush(Writer *writer) {
    fwrite(writer->frames.items, 1, writer->frames.count, writer->out);
    writer->frames.count = 0;
}

static uint64_t slot_of(const Profile *profile, uint32_t function) {
    bool is_kernel = marked_function_module(profile, function)->kind == MODULE_KERNEL;
    return (is_kernel ? KERNEL_BASE : USER_BASE) + (uint64_t)function * SLOT_SIZE;
}

static void find_addresses(Writer *writer, const Sample *sample, uint32_t pid) {
    marked_functions_of(writer->profile, &writer->paths, sample, SYSPROF_DEPTH_LIMIT - 2,
                        &writer->functions);
    writer->addresses.count = 0;
    uint64_t context = 0;
    VECTOR_FOR_EACH(function, &writer->functions) {
        uint64_t slot = slot_of(writer->profile, *function);
        uint64_t wanted = slot >= KERNEL_BASE ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
        if (context != wanted && context != PERF_CONTEXT_USER)
            VECTOR_PUSH(&writer->addresses, context = wanted);
        VECTOR_PUSH(&writer->addresses, slot + FRAME_OFFSET);
        if (writer->last_user[*function] != pid)
            *map_at(&writer->needed, pair_key(pid, *function)) = true;
        writer->last_user[*function] = pid;
    }
}

static void put_sample(Writer *writer, const Sample *sample) {
    uint64_t ticks = ticker_count(&writer->ticker, sample);
    if (!ticks)
        return;
    const Profile *profile = writer->profile;
    const Thread *thread = &profile->threads.items[sample->thread];
    const Process *process = &profile->processes.items[thread->process];
    uint64_t start = profile->recording.start_time;
    SysprofFrame frame = {.cpu = -1, .pid = writer->pids[thread->process], .time = start};
    if (!writer->announced[thread->process]) {
        SCOPED_FREE char *name = text_clean(process->name);
        sysprof_append_process(&writer->frames, frame, name);
        writer->announced[thread->process] = true;
    }
    find_addresses(writer, sample, frame.pid);
    frame.cpu = (int16_t)sample->cpu;
    while (ticks-- > 0) {
        frame.time = start + ticker_time(&writer->ticker, sample, ticks);
        sysprof_append_sample(&writer->frames, frame,
                              thread->tid == process->pid ? frame.pid : thread->tid,
                              &writer->addresses);
        if (writer->frames.count >= 256 * KIB)
            flush(writer);
    }
}

static int compare_symbols(const void *left, const void *right) {
    const SysprofSymbol *a = left;
    const SysprofSymbol *b = right;
    return a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->start, b->start);
}

// `text` lasts, and so is known by its address.
static uint32_t offset_of(Buffer *file, Map *offsets, const char *text) {
    if (!*text)
        return 0;
    uint64_t *offset = map_at(offsets, (uintptr_t)text);
    if (!*offset) {
        *offset = file->count;
        text_append_clean(file, text, "");
        buffer_u8(file, 0);
    }
    return *offset;
}

static void put_symbols(Writer *writer) {
    const Profile *profile = writer->profile;
    SCOPED_VECTOR VECTOR(SysprofSymbol) symbols = {};
    SCOPED_VECTOR Buffer file = {};
    SCOPED(map_deinit) Map offsets = {};
    VECTOR_EXTEND_TO(&file, (writer->needed.count + 1) * sizeof(SysprofSymbol));
    MAP_FOR_EACH(need, &writer->needed) {
        uint32_t function = (uint32_t)need->key;
        uint64_t slot = slot_of(profile, function);
        const char *library = path_base_name(marked_function_module(profile, function)->path);
        SysprofSymbol symbol = {slot, slot + SYMBOL_SIZE, need->key >> 32};
        symbol.name = offset_of(&file, &offsets, marked_function_name(profile, function));
        symbol.tag = offset_of(&file, &offsets, slot >= KERNEL_BASE ? "Kernel" : library);
        VECTOR_PUSH(&symbols, symbol);
    }
    VECTOR_SORT(&symbols, compare_symbols);
    if (symbols.count)
        memcpy(file.items, symbols.items, symbols.count * sizeof(SysprofSymbol));
    SysprofFrame frame = {.cpu = -1, .pid = -1, .time = profile->recording.start_time};
    sysprof_append_file(&writer->frames, frame, SYSPROF_SYMBOLS_PATH, buffer_bytes(&file));
}

Error *export_sysprof(const Profile *profile, [[maybe_unused]] const ExportOptions *options,
                      FILE *out) {
    SCOPED(writer_deinit) Writer writer = {profile, out, .pids = distinct_pids(profile)};
    paths_init(&writer.paths, profile);
    ticker_init(&writer.ticker, profile);
    writer.announced = NEW_ARRAY(bool, profile->processes.count);
    writer.last_user = NEW_ARRAY(uint32_t, marked_function_count(profile));

    const Recording *recording = &profile->recording;
    bool has_end = writer.ticker.has_times && recording->duration;
    SysprofHeader header =
        sysprof_header(recording->start_clock, recording->start_time,
                       has_end ? recording->start_time + recording->duration : 0);
    buffer_append(&writer.frames, &header, sizeof header);
    VECTOR_FOR_EACH(sample, &profile->samples)
        put_sample(&writer, sample);
    put_symbols(&writer);
    flush(&writer);
    return nullptr;
}
