#include "source/sysprof/decoder.h"

#include <linux/perf_event.h>

#include "base/clock.h"
#include "source/perf/registers.h"
#include "source/snapshot.h"

constexpr uint64_t PROC_READ_INTERVAL = 250 * MILLISECOND;

enum { NAME_LIMIT = 256 };

// A raw frame does not say which registers it has, or of which CPU. Their number does.
static const struct {
    uint32_t count;
    Arch machine;
    uint64_t mask;
} register_sets[] = {
    {17, ARCH_X86_64, 0xff01ff},
    {18, ARCH_X86_64, 0xff03ff},
    {9, ARCH_X86_64, 0x1ff},
    {27, ARCH_AARCH64, 0x1fff81fff},
};

void sysprof_decoder_deinit(SysprofDecoder *decoder) {
    sysprof_names_deinit(&decoder->names);
    map_deinit(&decoder->maps_time);
    VECTOR_FREE(&decoder->kernel);
    VECTOR_FREE(&decoder->user);
}

// EXIT is left out: a capture's frames are only roughly in order, and its maps have no lifetime.
bool sysprof_is_decoded(SysprofType type) {
    return type == SYSPROF_SAMPLE || type == SYSPROF_MAP || type == SYSPROF_PROCESS ||
           type == SYSPROF_FORK || type == SYSPROF_JITMAP || type == SYSPROF_FILE_CHUNK ||
           type == SYSPROF_STACK_USER;
}

// The pipeline ends a chain where it leaves mapped code, so JITMAP's addresses get a mapping.
static void map_tokens(const Event *sample, const EventSink *sink) {
    MapEvent map = {SYSPROF_JITMAP_MARK, SYSPROF_TOKENS_END, .path = "[jitmap]"};
    sink_deliver(sink, &(Event){EVENT_MAP, sample->pid, sample->pid, sample->time, .map = map});
}

static void decode_chain(SysprofDecoder *decoder, Cursor *body, Event *event,
                         const EventSink *sink) {
    size_t count = cursor_u16(body);
    cursor_skip(body, 2);
    event->tid = (pid_t)cursor_u32(body);
    decoder->kernel.count = decoder->user.count = 0;
    U64Vector *part = &decoder->user;
    for (size_t index = 0; index < count && !body->failed; index++) {
        uint64_t address = cursor_u64(body);
        if (address >= PERF_CONTEXT_MAX)
            part = address == PERF_CONTEXT_KERNEL ? &decoder->kernel
                   : address == PERF_CONTEXT_USER ? &decoder->user
                                                  : nullptr;
        else if (!address && part && part->count)
            part = nullptr; // where a walk by frame pointers ran into zeros
        else if (part)
            VECTOR_PUSH(part, sysprof_names_spread(address));
    }
    size_t tokens = 0;
    VECTOR_FOR_EACH(address, &decoder->user)
        tokens += *address >= SYSPROF_JITMAP_MARK && *address < SYSPROF_TOKENS_END;
    if (tokens && tokens < decoder->user.count)
        map_tokens(event, sink);
    event->sample.kernel = (CallChain){decoder->kernel.items, decoder->kernel.count};
    event->sample.user = (CallChain){decoder->user.items, decoder->user.count};
}

// Sysprof itself has not assigned this type, so anything that does not fit exactly is not taken.
static bool decode_raw(Cursor *body, Event *event, Registers *registers) {
    uint64_t size = cursor_u64(body);
    event->tid = (pid_t)cursor_u32(body);
    cursor_skip(body, 4);
    Bytes stack = cursor_bytes(body, size);
    uint32_t count = cursor_u32(body);
    uint32_t abi = cursor_u32(body);
    if (abi != PERF_SAMPLE_REGS_ABI_32 && abi != PERF_SAMPLE_REGS_ABI_64)
        return false;
    for (size_t set = 0; set < COUNT_OF(register_sets); set++) {
        if (register_sets[set].count != count)
            continue;
        uint64_t values[REGISTER_COUNT];
        for (size_t index = 0; index < count; index++)
            values[index] = cursor_u64(body);
        if (body->failed || cursor_left(body) >= 8 ||
            !perf_registers_decode(register_sets[set].machine, abi == PERF_SAMPLE_REGS_ABI_32,
                                   register_sets[set].mask, (uint8_t *)values, registers))
            return false;
        event->sample.registers = registers;
        event->sample.stack = (StackCopy){registers_sp(registers), stack};
        return true;
    }
    return false;
}

static void read_proc(SysprofDecoder *decoder, const Event *event, const EventSink *sink) {
    uint64_t *last = map_at(&decoder->maps_time, (uint32_t)event->pid);
    if (*last == UINT64_MAX || (*last && clock_now() - *last < PROC_READ_INTERVAL))
        return;
    *last = clock_now();
    error_free(snapshot_process(event->pid, event->time, sink));
}

// The frame has the whole command line, and arguments must not reach a profile.
static void program_name(const char *command, char name[NAME_LIMIT]) {
    size_t length = strcspn(command, " \t\n");
    const char *slash =
        *command == '/' || *command == '.' ? memrchr(command, '/', length) : nullptr;
    const char *start = slash ? slash + 1 : command;
    snprintf(name, NAME_LIMIT, "%.*s", (int)(command + length - start), start);
}

static void decode_map(Cursor *body, MapEvent *map, BuildId *build_id) {
    map->start = cursor_u64(body);
    map->end = cursor_u64(body);
    map->offset = cursor_u64(body);
    map->inode = cursor_u64(body);
    map->path = cursor_string(body);
    if (cursor_left(body) && cursor_u8(body) == '@')
        *build_id = build_id_parse(cursor_string(body));
    map->build_id = build_id;
}

const UnwindResult *sysprof_decode(SysprofDecoder *decoder, const SysprofFrame *frame, Cursor body,
                                   const EventSink *sink, pid_t *tid) {
    Event event = {EVENT_SAMPLE, frame->pid, frame->pid, frame->time,
                   .sample = {.weight = 1, .cpu = (uint16_t)frame->cpu}};
    Registers registers;
    BuildId build_id = {};
    char name[NAME_LIMIT];
    bool is_event = true;
    switch (frame->type) {
    case SYSPROF_SAMPLE:
        decode_chain(decoder, &body, &event, sink);
        break;
    case SYSPROF_STACK_USER:
        if (!decode_raw(&body, &event, &registers)) {
            sink_note(sink, "a frame of type 18 is not a raw stack that spoor knows");
            return nullptr;
        }
        if (decoder->may_use_proc)
            read_proc(decoder, &event, sink);
        break;
    case SYSPROF_MAP:
        event.kind = EVENT_MAP;
        event.map = (MapEvent){};
        decode_map(&body, &event.map, &build_id);
        is_event = event.map.start < event.map.end;
        *map_at(&decoder->maps_time, (uint32_t)event.pid) = UINT64_MAX;
        break;
    case SYSPROF_PROCESS:
        // It is written for an exec and for a new name alike.
        program_name(cursor_string(&body), name);
        event.kind = EVENT_RENAME;
        event.text = name;
        break;
    case SYSPROF_FORK:
        // It is written for a new thread too, which then passes for a process that never runs.
        event.kind = EVENT_FORK;
        event.pid = event.tid = (pid_t)cursor_u32(&body);
        event.fork.parent_pid = event.fork.parent_tid = frame->pid;
        is_event = event.pid != frame->pid;
        break;
    case SYSPROF_JITMAP:
        sysprof_names_add_jitmap(&decoder->names, &body);
        is_event = false;
        break;
    case SYSPROF_FILE_CHUNK:
        sysprof_names_add_chunk(&decoder->names, &body);
        is_event = false;
        break;
    default:
        is_event = false;
    }
    if (body.failed)
        sink_note(sink, "a malformed Sysprof frame was left out");
    *tid = event.tid;
    // Writers that know no thread give -1 or 0, which other processes would then share.
    event.tid = event.tid > 0 ? event.tid : event.pid;
    return is_event && !body.failed ? sink_deliver(sink, &event) : nullptr;
}
