#include "source/perf/decode.h"

#include <stdckdint.h>
#include <sys/sysmacros.h>

#include "base/cursor.h"
#include "source/perf/registers.h"

constexpr size_t WORD = sizeof(uint64_t);
constexpr size_t HEADER_SIZE = sizeof(struct perf_event_header);

// The one-word fields that a sample starts with, and those of another record's trailer, in order.
constexpr uint64_t SAMPLE_BEFORE_TIME = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
constexpr uint64_t SAMPLE_BEFORE_ID = SAMPLE_BEFORE_TIME | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
constexpr uint64_t TRAILER_FROM_ID =
    PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
constexpr uint64_t TRAILER_FROM_TIME = PERF_SAMPLE_TIME | TRAILER_FROM_ID;
constexpr uint64_t TRAILER = PERF_SAMPLE_TID | TRAILER_FROM_TIME;
constexpr uint64_t BETWEEN_STACK_AND_CGROUP = PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC |
                                              PERF_SAMPLE_TRANSACTION | PERF_SAMPLE_REGS_INTR |
                                              PERF_SAMPLE_PHYS_ADDR;

// From headers newer than those that we build with.
constexpr uint64_t BRANCH_COUNTERS = UINT64_C(1) << 19;
constexpr uint64_t FORMAT_LOST = UINT64_C(1) << 4;

enum { BUILD_ID_ROOM = 20, FIRST_TOOL_RECORD = 64 };

PerfLayout perf_layout(const struct perf_event_attr *attr, Arch machine) {
    return (PerfLayout){
        .machine = machine,
        .sample_type = attr->sample_type,
        .read_format = attr->read_format,
        .branch_sample_type = attr->branch_sample_type,
        .register_mask = attr->sample_regs_user,
        .weight = attr->freq || !attr->sample_period ? 1 : attr->sample_period,
        .max_chain = attr->sample_max_stack ? attr->sample_max_stack : PERF_MAX_STACK_DEPTH,
        .has_trailer = attr->sample_id_all,
        .has_build_ids = attr->build_id,
        .may_use_nmi = attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT,
    };
}

static size_t size_of_words(uint64_t fields) {
    size_t size = 0;
    for (; fields; fields &= fields - 1)
        size += WORD;
    return size;
}

// The word after the fields `before` in a sample, or the first of the fields `from` in a trailer.
static uint64_t find_word(const PerfLayout *layout, Bytes record, uint64_t before, uint64_t from) {
    Cursor cursor = cursor_over(record);
    uint32_t type = cursor_u32(&cursor);
    size_t from_end = size_of_words(layout->sample_type & from);
    if (type == PERF_RECORD_SAMPLE)
        cursor_seek(&cursor, HEADER_SIZE + size_of_words(layout->sample_type & before));
    else if (layout->has_trailer && type < FIRST_TOOL_RECORD &&
             record.size >= HEADER_SIZE + from_end)
        cursor_seek(&cursor, record.size - from_end);
    else
        return 0;
    return cursor_u64(&cursor);
}

uint64_t perf_record_time(const PerfLayout *layout, Bytes record) {
    if (!(layout->sample_type & PERF_SAMPLE_TIME))
        return 0;
    return find_word(layout, record, SAMPLE_BEFORE_TIME, TRAILER_FROM_TIME);
}

uint64_t perf_record_id(const PerfLayout *layout, Bytes record) {
    if (layout->sample_type & PERF_SAMPLE_IDENTIFIER)
        return find_word(layout, record, 0, PERF_SAMPLE_IDENTIFIER);
    if (layout->sample_type & PERF_SAMPLE_ID)
        return find_word(layout, record, SAMPLE_BEFORE_ID, TRAILER_FROM_ID);
    return 0;
}

static void read_task(Cursor *cursor, Event *event) {
    event->pid = (pid_t)cursor_u32(cursor);
    event->tid = (pid_t)cursor_u32(cursor);
}

// From the task to the CPU, which samples and trailers have alike but for `address`.
static uint16_t read_identity(Cursor *cursor, uint64_t type, uint64_t address, Event *event) {
    if (type & PERF_SAMPLE_TID)
        read_task(cursor, event);
    if (type & PERF_SAMPLE_TIME)
        event->time = cursor_u64(cursor);
    cursor_skip(cursor, size_of_words(type & (address | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
    uint32_t cpu = type & PERF_SAMPLE_CPU ? (uint32_t)cursor_u64(cursor) : CPU_UNKNOWN;
    return (uint16_t)MIN(cpu, (uint32_t)CPU_UNKNOWN);
}

static void skip_counter_values(Cursor *cursor, uint64_t format) {
    uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(cursor) : 1;
    cursor_skip(cursor, size_of_words(format & (PERF_FORMAT_TOTAL_TIME_ENABLED |
                                                PERF_FORMAT_TOTAL_TIME_RUNNING)));
    cursor_array(cursor, count, WORD + size_of_words(format & (PERF_FORMAT_ID | FORMAT_LOST)));
}

static void skip_branches(Cursor *cursor, uint64_t type) {
    uint64_t count = cursor_u64(cursor);
    cursor_skip(cursor, type & PERF_SAMPLE_BRANCH_HW_INDEX ? WORD : 0);
    cursor_array(cursor, count, (type & BRANCH_COUNTERS ? 4 : 3) * WORD);
}

static void split_chain(const PerfLayout *layout, Bytes words, bool in_kernel,
                        SampleEvent *sample) {
    CallChain ignored = {};
    CallChain *chain = in_kernel ? &sample->kernel : &sample->user;
    for (Cursor cursor = cursor_over(words); cursor_left(&cursor);) {
        const uint8_t *at = cursor.at;
        uint64_t word = cursor_u64(&cursor);
        if (word >= (uint64_t)PERF_CONTEXT_MAX) {
            chain = word == (uint64_t)PERF_CONTEXT_KERNEL ? &sample->kernel
                    : word == (uint64_t)PERF_CONTEXT_USER ? &sample->user
                                                          : &ignored;
            chain = chain->count ? &ignored : chain;
        } else if (!chain->count++) {
            chain->addresses = at;
        }
    }
    sample->user_chain_is_cut =
        sample->user.count && sample->kernel.count + sample->user.count >= layout->max_chain;
}

// Whether the sample has registers that we can unwind from.
static bool read_registers(const PerfLayout *layout, Cursor *cursor, Registers *registers) {
    uint64_t abi = cursor_u64(cursor);
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return false;
    Bytes values = cursor_bytes(cursor, size_of_words(layout->register_mask));
    return !cursor->failed && perf_registers_decode(layout->machine, abi == PERF_SAMPLE_REGS_ABI_32,
                                                    layout->register_mask, values.data, registers);
}

static Bytes read_stack(Cursor *cursor) {
    Bytes room = cursor_bytes(cursor, cursor_u64(cursor));
    uint64_t filled = room.size ? cursor_u64(cursor) : 0;
    if (filled > room.size)
        cursor_fail(cursor);
    return bytes_slice(room, 0, filled);
}

static DecodedKind decode_sample(const PerfLayout *layout, Cursor *cursor, unsigned mode,
                                 DecodedRecord *decoded) {
    if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER ||
        mode == PERF_RECORD_MISC_HYPERVISOR)
        return DECODED_NOTHING;
    bool in_kernel = mode == PERF_RECORD_MISC_KERNEL;
    uint64_t type = layout->sample_type;
    SampleEvent *sample = &decoded->event.sample;
    cursor_skip(cursor, size_of_words(type & PERF_SAMPLE_IDENTIFIER));
    Bytes ip = cursor_bytes(cursor, size_of_words(type & PERF_SAMPLE_IP));
    sample->cpu = read_identity(cursor, type, PERF_SAMPLE_ADDR, &decoded->event);
    sample->weight = type & PERF_SAMPLE_PERIOD ? cursor_u64(cursor) : layout->weight;
    if (type & PERF_SAMPLE_READ)
        skip_counter_values(cursor, layout->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN)
        split_chain(layout, cursor_array(cursor, cursor_u64(cursor), WORD), in_kernel, sample);
    if (type & PERF_SAMPLE_RAW)
        cursor_skip(cursor, cursor_u32(cursor));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(cursor, layout->branch_sample_type);
    bool has_registers =
        (type & PERF_SAMPLE_REGS_USER) && read_registers(layout, cursor, &decoded->registers);
    Bytes stack = type & PERF_SAMPLE_STACK_USER ? read_stack(cursor) : (Bytes){};
    if ((type & PERF_SAMPLE_CGROUP) && !(type & BETWEEN_STACK_AND_CGROUP))
        sample->cgroup = cursor_u64(cursor);

    if (has_registers && (type & PERF_SAMPLE_STACK_USER)) {
        if (in_kernel && layout->may_use_nmi)
            perf_registers_forget_unsaved(&decoded->registers);
        sample->registers = &decoded->registers;
        sample->stack = (StackCopy){.start = registers_sp(sample->registers), .bytes = stack};
        sample->user = (CallChain){};
        sample->user_chain_is_cut = false;
    } else if (!in_kernel && !sample->user.count && ip.size) {
        sample->user = (CallChain){ip.data, 1};
        sample->user_chain_is_cut = true;
    }
    if (in_kernel && !sample->kernel.count && ip.size)
        sample->kernel = (CallChain){ip.data, 1};
    return DECODED_EVENT;
}

static void read_file_identity(const PerfLayout *layout, Cursor *cursor, unsigned misc,
                               DecodedRecord *decoded) {
    MapEvent *map = &decoded->event.map;
    Cursor identity = cursor_split(cursor, 3 * WORD);
    // Another profiler's request for build ids can leave the bit set on our plain records.
    if (layout->has_build_ids && (misc & PERF_RECORD_MISC_MMAP_BUILD_ID)) {
        size_t size = cursor_u32(&identity) & UINT8_MAX;
        if (size && size <= BUILD_ID_ROOM) {
            decoded->build_id = build_id_of(cursor_bytes(&identity, size));
            map->build_id = &decoded->build_id;
        }
    } else {
        uint32_t major = cursor_u32(&identity);
        map->device = makedev(major, cursor_u32(&identity));
        map->inode = cursor_u64(&identity);
    }
}

static DecodedKind decode_map(const PerfLayout *layout, Cursor *cursor,
                              const struct perf_event_header *header, DecodedRecord *decoded) {
    MapEvent *map = &decoded->event.map;
    decoded->event.kind = EVENT_MAP;
    read_task(cursor, &decoded->event);
    map->start = cursor_u64(cursor);
    if (ckd_add(&map->end, map->start, cursor_u64(cursor)))
        map->end = UINT64_MAX;
    map->offset = cursor_u64(cursor);
    if (header->type == PERF_RECORD_MMAP2) {
        read_file_identity(layout, cursor, header->misc, decoded);
        cursor_skip(cursor, 2 * sizeof(uint32_t)); // protection and flags
    }
    map->path = cursor_string(cursor);
    unsigned mode = header->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_KERNEL)
        return DECODED_KERNEL_MAP;
    bool is_code = mode <= PERF_RECORD_MISC_USER && !(header->misc & PERF_RECORD_MISC_MMAP_DATA);
    return is_code && map->end > map->start ? DECODED_EVENT : DECODED_NOTHING;
}

static void decode_name(Cursor *cursor, unsigned misc, Event *event) {
    read_task(cursor, event);
    if (misc & PERF_RECORD_MISC_COMM_EXEC) {
        event->kind = EVENT_EXEC;
        event->exec.name = cursor_string(cursor);
    } else {
        event->kind = EVENT_RENAME;
        event->text = cursor_string(cursor);
    }
}

static void decode_task(Cursor *cursor, const struct perf_event_header *header, Event *event) {
    event->kind = header->type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
    event->pid = (pid_t)cursor_u32(cursor);
    event->fork.parent_pid = (pid_t)cursor_u32(cursor);
    event->tid = (pid_t)cursor_u32(cursor);
    event->fork.parent_tid = (pid_t)cursor_u32(cursor);
    uint64_t time = cursor_u64(cursor);
    event->time = event->time ? event->time : time;
    // perf makes these up for processes that were running already. They inherit nothing.
    if (header->type == PERF_RECORD_FORK && (header->misc & PERF_RECORD_MISC_FORK_EXEC) &&
        event->pid == event->tid)
        *event = (Event){EVENT_EXEC, event->pid, event->tid, event->time, .exec = {"", true}};
}

static DecodedKind decode_kernel_code(Cursor *cursor, Event *event) {
    event->kind = EVENT_KERNEL_CODE;
    event->kernel_code.start = cursor_u64(cursor);
    event->kernel_code.size = cursor_u32(cursor);
    cursor_skip(cursor, sizeof(uint16_t));
    bool removed = cursor_u16(cursor) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    event->kernel_code.name = cursor_string(cursor);
    return removed ? DECODED_NOTHING : DECODED_EVENT;
}

static ThreadState state_after_switch(unsigned misc) {
    if (!(misc & PERF_RECORD_MISC_SWITCH_OUT))
        return STATE_RUNNING;
    return misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STATE_RUNNABLE : STATE_BLOCKED;
}

static DecodedKind decode_side_band(const PerfLayout *layout, Cursor *cursor,
                                    const struct perf_event_header *header,
                                    DecodedRecord *decoded) {
    Event *event = &decoded->event;
    uint16_t cpu = CPU_UNKNOWN;
    size_t trailer_size = size_of_words(layout->sample_type & TRAILER);
    // Records that perf made up may lack the trailer, so the body is not cut short by its size.
    if (layout->has_trailer && cursor_left(cursor) >= trailer_size) {
        Cursor trailer = cursor_over((Bytes){cursor->end - trailer_size, trailer_size});
        cpu = read_identity(&trailer, layout->sample_type, 0, event);
    }
    switch (header->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return decode_map(layout, cursor, header, decoded);
    case PERF_RECORD_COMM:
        decode_name(cursor, header->misc, event);
        return DECODED_EVENT;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        decode_task(cursor, header, event);
        return DECODED_EVENT;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        cursor_skip(cursor, header->type == PERF_RECORD_LOST ? WORD : 0); // the event's id
        event->kind = EVENT_LOST;
        event->count = cursor_u64(cursor);
        return DECODED_EVENT;
    case PERF_RECORD_THROTTLE:
        event->kind = EVENT_THROTTLED;
        event->count = 1;
        return DECODED_EVENT;
    case PERF_RECORD_KSYMBOL:
        return decode_kernel_code(cursor, event);
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        event->sample.cpu = cpu;
        event->sample.state = state_after_switch(header->misc);
        return DECODED_SWITCH;
    default:
        return DECODED_NOTHING;
    }
}

DecodedKind perf_decode(const PerfLayout *layout, Bytes record, DecodedRecord *decoded) {
    Cursor cursor = cursor_over(record);
    struct perf_event_header header;
    cursor_copy(&cursor, &header, sizeof header);
    decoded->event = (Event){.kind = EVENT_SAMPLE, .sample = {}};
    DecodedKind kind =
        header.type == PERF_RECORD_SAMPLE
            ? decode_sample(layout, &cursor, header.misc & PERF_RECORD_MISC_CPUMODE_MASK, decoded)
            : decode_side_band(layout, &cursor, &header, decoded);
    return cursor.failed ? DECODED_MALFORMED : kind;
}
