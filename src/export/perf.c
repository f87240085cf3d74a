// perf finds names only in binaries. A frame that has none to go by, such as a JIT's or a mark,
// lies in a tiny mapping of its own, which is named "[FUNCTION]".
#include "export/perf.h"

#include <linux/perf_event.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "export/layout.h"
#include "export/marks.h"
#include "export/timeline.h"
#include "format/perf_data.h"
#include "symbols/demangle.h"
#include "symbols/kallsyms.h"

constexpr uint64_t KERNEL_LABELS = 0xffff100000000000;
#define KERNEL_ANCHOR "_text"

enum { LABEL_SIZE = 16, NAME_LIMIT = 1024, CHAIN_LIMIT = 8000, SAMPLES_PER_ROUND = 16384 };

// Where a frame or a mark is.
typedef struct {
    uint64_t address;
    uint32_t map; // 0 for the kernel's image, then the layout's regions, then the labels
    bool in_kernel;
} Spot;

typedef struct {
    const Profile *profile;
    FILE *out; // null while the records are only measured
    uint64_t size;
    Buffer records;
    Layout layout;
    Spot *spots; // by frame, then by mark
    uint64_t kernel_start, kernel_end;
    uint32_t *order;
    int32_t *spare_pids;

    // What has been announced so far.
    Map process_of_pid, thread_of_tid, maps;
    U32Vector last_process; // by map

    const Sample *sample;
    U64Vector chain;
} Writer;

static void forget_announcements(Writer *writer) {
    map_deinit(&writer->process_of_pid);
    map_deinit(&writer->thread_of_tid);
    map_deinit(&writer->maps);
    VECTOR_FREE(&writer->last_process);
}

static void writer_deinit(Writer *writer) {
    VECTOR_FREE(&writer->records);
    layout_deinit(&writer->layout);
    free(writer->spots);
    free(writer->order);
    free(writer->spare_pids);
    forget_announcements(writer);
    VECTOR_FREE(&writer->chain);
}

static Spot label_of(const Writer *writer, uint32_t function) {
    bool in_kernel = marked_function_module(writer->profile, function)->kind == MODULE_KERNEL;
    uint64_t start =
        (in_kernel ? KERNEL_LABELS : LAYOUT_FREE_START) + (uint64_t)function * LABEL_SIZE;
    return (Spot){start + LABEL_SIZE / 2, writer->layout.regions.count + function, in_kernel};
}

// A profile does not say where its kernel began, which perf needs to know. The running kernel tells
// that for the frames that it would give the same name.
static bool is_in_running_kernel(Writer *writer, Kallsyms *list, uint64_t address,
                                 const char *name) {
    if (!list->text.items) {
        SCOPED_VECTOR Buffer text = {};
        error_free(file_read_all("/proc/kallsyms", 512 * MIB, &text));
        buffer_as_string(&text);
        kallsyms_parse(list, &text);
        writer->kernel_start = kallsyms_address_of(list, KERNEL_ANCHOR);
    }
    SCOPED(arena_deinit) Arena texts = {};
    KernelSymbol symbol;
    return writer->kernel_start && kallsyms_find(list, address, &symbol) &&
           symbol.part == KERNEL_CORE && strcmp(demangle(&texts, symbol.name), name) == 0;
}

static void find_spots(Writer *writer) {
    const Profile *profile = writer->profile;
    SCOPED(kallsyms_deinit) Kallsyms kallsyms = {};
    writer->spots = NEW_ARRAY(Spot, profile->frames.count + MARK_COUNT);
    for (uint32_t frame = 1; frame < profile->frames.count; frame++) {
        size_t depth;
        const Call *calls = profile_calls(profile, frame, &depth);
        uint32_t function = calls[depth - 1].function;
        uint32_t region = writer->layout.region_of_frame[frame];
        uint64_t address = layout_address(&writer->layout, profile, frame);
        Spot spot = label_of(writer, function);
        if (writer->layout.regions.items[region].is_mapped) {
            spot = (Spot){address, region};
        } else if (spot.in_kernel && address &&
                   is_in_running_kernel(writer, &kallsyms, address,
                                        names_function(&profile->names, function))) {
            spot = (Spot){address, 0, true};
            writer->kernel_end = MAX(writer->kernel_end, address + 1);
        }
        writer->spots[frame] = spot;
    }
    for (Mark mark = 0; mark < MARK_COUNT; mark++)
        writer->spots[profile->frames.count + mark] =
            label_of(writer, mark_function(profile, mark));
}

static void flush(Writer *writer) {
    if (writer->out)
        fwrite(writer->records.items, 1, writer->records.count, writer->out);
    writer->size += writer->records.count;
    writer->records.count = 0;
}

static size_t begin(Writer *writer, uint32_t type, uint16_t misc) {
    struct perf_event_header header = {type, misc, sizeof header};
    buffer_append(&writer->records, &header, sizeof header);
    return writer->records.count - sizeof header;
}

static void finish(Writer *writer, size_t start) {
    uint16_t size = writer->records.count - start;
    memcpy(writer->records.items + start + offsetof(struct perf_event_header, size), &size,
           sizeof size);
}

// The current sample's pid and tid, as a record holds them.
static uint64_t ids(const Writer *writer) {
    const Thread *thread = &writer->profile->threads.items[writer->sample->thread];
    int32_t pid = writer->profile->processes.items[thread->process].pid;
    pid = pid > 0 ? pid : writer->spare_pids[thread->process];
    return pair_key(thread->tid > 0 ? thread->tid : pid, pid);
}

static void put_identity(Writer *writer) {
    buffer_u64(&writer->records, ids(writer));
    buffer_u64(&writer->records, writer->sample->time);
    buffer_u64(&writer->records, writer->sample->cpu == CPU_UNKNOWN ? 0 : writer->sample->cpu);
}

static void finish_with_name(Writer *writer, size_t start, const char *name) {
    buffer_append(&writer->records, name, strnlen(name, 4 * NAME_LIMIT));
    buffer_u8(&writer->records, 0);
    buffer_align(&writer->records, 8);
    put_identity(writer);
    finish(writer, start);
}

static void put_name(Writer *writer, uint64_t task, const char *name, uint16_t misc) {
    size_t start = begin(writer, PERF_RECORD_COMM, misc);
    buffer_u64(&writer->records, task);
    SCOPED_FREE char *clean = text_clean(*name ? name : "[unknown]");
    finish_with_name(writer, start, clean);
}

static void announce_thread(Writer *writer) {
    const Thread *thread = &writer->profile->threads.items[writer->sample->thread];
    uint64_t task = ids(writer);
    uint32_t pid = (uint32_t)task;
    uint64_t *process = map_at(&writer->process_of_pid, pid);
    if (*process != thread->process + 1) {
        *process = thread->process + 1;
        put_name(writer, pair_key(pid, pid), writer->profile->processes.items[thread->process].name,
                 PERF_RECORD_MISC_COMM_EXEC);
    }
    uint64_t *known = map_at(&writer->thread_of_tid, task);
    if (*known != writer->sample->thread + 1)
        put_name(writer, task, thread->name, 0);
    *known = writer->sample->thread + 1;
}

static void put_map(Writer *writer, bool in_kernel, LayoutRegion region, const char *path) {
    Buffer *out = &writer->records;
    const BuildId *id = &writer->profile->modules.items[region.module].build_id;
    size_t start = begin(writer, PERF_RECORD_MMAP2,
                         (in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER) |
                             (id->size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0));
    buffer_u64(out, in_kernel ? UINT32_MAX : ids(writer));
    buffer_append(out, (uint64_t[]){region.start, region.end - region.start, region.offset}, 24);
    buffer_u32(out, MIN(id->size, 20));
    buffer_append(out, id->bytes, 20);
    buffer_append(out, (uint32_t[]){PROT_READ | PROT_EXEC, MAP_PRIVATE}, 8);
    finish_with_name(writer, start, path);
}

static void announce_map(Writer *writer, Spot spot, uint32_t process) {
    const Layout *layout = &writer->layout;
    uint64_t *known = map_at(&writer->maps, pair_key(spot.in_kernel ? 0 : process, spot.map));
    if (++*known > 1)
        return;
    if (!spot.map) {
        put_map(writer, true,
                (LayoutRegion){0, writer->kernel_start, writer->kernel_end, writer->kernel_start},
                PERF_DATA_KERNEL_NAME KERNEL_ANCHOR);
    } else if (spot.map < layout->regions.count) {
        LayoutRegion region = layout->regions.items[spot.map];
        put_map(writer, false, region, writer->profile->modules.items[region.module].path);
    } else {
        SCOPED_FREE char *name =
            text_clean(marked_function_name(writer->profile, spot.map - layout->regions.count));
        SCOPED_FREE char *label =
            *name == '[' ? memory_copy_string(name) : memory_printf("[%.*s]", NAME_LIMIT, name);
        uint64_t start = spot.address - LABEL_SIZE / 2;
        put_map(writer, spot.in_kernel, (LayoutRegion){0, start, start + LABEL_SIZE}, label);
    }
}

static void add_to_chain(Writer *writer, size_t place, uint64_t *context) {
    Spot spot = writer->spots[place];
    uint32_t process = writer->profile->threads.items[writer->sample->thread].process + 1;
    if (writer->last_process.items[spot.map] != process)
        announce_map(writer, spot, process);
    writer->last_process.items[spot.map] = process;
    uint64_t wanted = spot.in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
    if (*context != wanted)
        VECTOR_PUSH(&writer->chain, *context = wanted);
    VECTOR_PUSH(&writer->chain, spot.address);
}

// A caller's address stays inside its call instruction, as perf looks it up as it is.
static void put_sample(Writer *writer) {
    const Profile *profile = writer->profile;
    U64Vector *chain = &writer->chain;
    announce_thread(writer);
    chain->count = 0;
    uint64_t context = 0;
    uint32_t stack = writer->sample->stack;
    for (; stack && chain->count < CHAIN_LIMIT; stack = profile->stacks.items[stack].caller) {
        if (!stack_repeats_nameless_kernel(profile, stack))
            add_to_chain(writer, profile->stacks.items[stack].frame, &context);
    }
    Mark mark = stack ? MARK_TRUNCATED : mark_of(writer->sample);
    if (mark)
        add_to_chain(writer, profile->frames.count + mark, &context);

    size_t start = begin(writer, PERF_RECORD_SAMPLE,
                         chain->items[0] == PERF_CONTEXT_KERNEL ? PERF_RECORD_MISC_KERNEL
                                                                : PERF_RECORD_MISC_USER);
    buffer_u64(&writer->records, chain->items[1]);
    put_identity(writer);
    buffer_u64(&writer->records, writer->sample->weight);
    buffer_u64(&writer->records, chain->count);
    buffer_append(&writer->records, chain->items, chain->count * sizeof(uint64_t));
    finish(writer, start);
}

static void put_records(Writer *writer) {
    const Profile *profile = writer->profile;
    forget_announcements(writer);
    VECTOR_EXTEND_TO(&writer->last_process,
                     writer->layout.regions.count + marked_function_count(profile));
    for (size_t index = 0; index < profile->samples.count; index++) {
        writer->sample = &profile->samples.items[writer->order[index]];
        put_sample(writer);
        if ((index + 1) % SAMPLES_PER_ROUND == 0)
            begin(writer, PERF_TOOL_FINISHED_ROUND, 0);
        if (writer->records.count >= 256 * KIB)
            flush(writer);
    }
    begin(writer, PERF_TOOL_FINISHED_ROUND, 0);
    flush(writer);
}

static struct perf_event_attr attributes_of(const Recording *recording) {
    bool is_time = recording->unit == UNIT_NANOSECONDS;
    // The oldest size that has all these fields, as perf refuses a larger one than it knows.
    return (struct perf_event_attr){.type = is_time ? PERF_TYPE_SOFTWARE : PERF_TYPE_RAW,
                                    .size = PERF_ATTR_SIZE_VER5,
                                    .config = is_time ? PERF_COUNT_SW_CPU_CLOCK : 0,
                                    .sample_period = recording->interval,
                                    .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                                   PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
                                                   PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN,
                                    .mmap = 1,
                                    .mmap2 = 1,
                                    .comm = 1,
                                    .comm_exec = 1,
                                    .sample_id_all = 1};
}

static void append_string(Buffer *out, const char *text) {
    SCOPED_FREE char *clean = text_clean(text);
    size_t size = (strlen(clean) + 8) / 8 * 8;
    buffer_u32(out, size);
    size_t end = out->count + size;
    buffer_text(out, clean);
    VECTOR_EXTEND_TO(out, end);
}

static const unsigned features[] = {PERF_FEATURE_HOSTNAME, PERF_FEATURE_OSRELEASE,
                                    PERF_FEATURE_ARCH, PERF_FEATURE_EVENT_DESC};

static void put_features(Writer *writer, uint64_t offset, const struct perf_event_attr *attr) {
    const Recording *recording = &writer->profile->recording;
    const char *texts[COUNT_OF(features)] = {
        recording->host, recording->kernel_release,
        arch_info(recording->arch ? recording->arch : ARCH_HOST)->name,
        recording->wall ? "wall-clock" : recording->event};
    SCOPED_VECTOR Buffer contents = {};
    for (size_t index = 0; index < COUNT_OF(features); index++) {
        size_t start = contents.count;
        if (features[index] == PERF_FEATURE_EVENT_DESC) {
            buffer_append(&contents, (uint32_t[]){1, attr->size}, 8);
            buffer_append(&contents, attr, attr->size);
            buffer_u32(&contents, 1);
        }
        append_string(&contents, texts[index]);
        if (features[index] == PERF_FEATURE_EVENT_DESC)
            buffer_u64(&contents, 1);
        buffer_u64(&writer->records, offset + 16 * COUNT_OF(features) + start);
        buffer_u64(&writer->records, contents.count - start);
    }
    buffer_append(&writer->records, contents.items, contents.count);
    flush(writer);
}

// The header has the size of the records, and `out` may be a pipe, so they are made twice.
Error *export_perf(const Profile *profile, [[maybe_unused]] const ExportOptions *options,
                   FILE *out) {
    SCOPED(writer_deinit)
    Writer writer = {profile, .order = samples_in_time_order(profile),
                     .spare_pids = distinct_pids(profile)};
    layout_init(&writer.layout, profile);
    find_spots(&writer);
    put_records(&writer);

    struct perf_event_attr attr = attributes_of(&profile->recording);
    PerfSection event_ids = {sizeof(PerfFileHeader), sizeof(uint64_t)};
    PerfFileHeader header = {.size = sizeof header, .attr_size = attr.size + sizeof event_ids};
    memcpy(header.magic, PERF_DATA_MAGIC, sizeof header.magic);
    header.attrs = (PerfSection){event_ids.offset + event_ids.size, header.attr_size};
    header.data = (PerfSection){header.attrs.offset + header.attrs.size, writer.size};
    for (size_t index = 0; index < COUNT_OF(features); index++)
        header.features[0] |= UINT64_C(1) << features[index];

    writer.out = out;
    buffer_append(&writer.records, &header, sizeof header);
    buffer_u64(&writer.records, 1);
    buffer_append(&writer.records, &attr, attr.size);
    buffer_append(&writer.records, &event_ids, sizeof event_ids);
    put_records(&writer);
    put_features(&writer, header.data.offset + header.data.size, &attr);
    return nullptr;
}
