#include "profile/file/decode.h"

// Each of these reads one row, from its first column and those after it, and adds it if it is
// sound. Otherwise it leaves one of the cursors failed.
typedef void RowDecoder(Decoder *decoder, Cursor *columns);

void decoder_deinit(Decoder *decoder) {
    stack_history_deinit(&decoder->stacks);
    name_history_deinit(&decoder->names);
}

// `value` if it is below `limit`. Otherwise the cursor fails, and 0, a valid index, stands in.
static inline uint32_t checked(Cursor *cursor, uint64_t value, size_t limit) {
    if (LIKELY(value < limit))
        return (uint32_t)value;
    cursor_fail(cursor);
    return 0;
}

static inline uint32_t get_below(Cursor *cursor, size_t limit) {
    return checked(cursor, cursor_uleb(cursor), limit);
}

static inline uint64_t get_difference(Cursor *cursor, uint64_t expected) {
    return expected + (uint64_t)cursor_sleb(cursor);
}

static uint32_t get_id(Cursor *cursor, uint32_t *highest, size_t limit) {
    uint64_t stored = cursor_uleb(cursor);
    uint32_t id = checked(cursor, stored ? stored - 1 : (uint64_t)*highest + 1, limit);
    *highest = MAX(*highest, id);
    return id;
}

static void get_recording(Decoder *decoder, Cursor *cursor) {
    Recording it = {};
    Health *health = &decoder->profile->health;
    const char **texts[] = {&it.source, &it.event,          &it.target,
                            &it.host,   &it.kernel_release, &it.cpu_model};
    uint64_t *numbers[] = {&it.interval,  &it.start_time,     &it.start_clock,       &it.duration,
                           &health->lost, &health->throttled, &health->accounted_cpu};
    for (size_t index = 0; index < COUNT_OF(texts); index++)
        *texts[index] = cursor_string(cursor);
    it.arch = get_below(cursor, ARCH_COUNT);
    it.unit = get_below(cursor, UNIT_COUNT);
    it.wall = get_below(cursor, 2);
    for (size_t index = 0; index < COUNT_OF(numbers); index++)
        *numbers[index] = cursor_uleb(cursor);
    if (!cursor->failed)
        profile_describe(decoder->profile, &it);
}

static void get_note(Decoder *decoder, Cursor *cursor) {
    const char *text = cursor_string(cursor);
    uint64_t count = cursor_uleb(cursor);
    if (!cursor->failed)
        profile_add_note(decoder->profile, text, count);
}

static void get_module(Decoder *decoder, Cursor *cursor) {
    Module module = {.path = cursor_string(cursor)};
    module.kind = get_below(cursor, MODULE_KIND_COUNT);
    module.by_offset = get_below(cursor, 2);
    module.build_id = build_id_of(cursor_bytes(cursor, get_below(cursor, BUILD_ID_MAX + 1)));
    if (!cursor->failed)
        profile_add_module(decoder->profile, module);
}

static void get_process(Decoder *decoder, Cursor *cursor) {
    Profile *profile = decoder->profile;
    uint32_t back = get_below(cursor, profile->processes.count);
    Process process = {.name = cursor_string(cursor)};
    process.cgroup = cursor_string(cursor);
    process.arguments = cursor_string(cursor);
    process.pid = (int32_t)cursor_sleb(cursor);
    process.parent_pid = (int32_t)cursor_sleb(cursor);
    process.start_time = decoder->stacks.process_time =
        get_difference(cursor, decoder->stacks.process_time);
    if (cursor->failed)
        return;
    uint32_t id = profile_add_process(profile, process);
    if (back)
        profile->processes.items[id - back] = profile->processes.items[--profile->processes.count];
}

static void get_thread(Decoder *decoder, Cursor *cursor) {
    Profile *profile = decoder->profile;
    uint32_t back = get_below(cursor, profile->threads.count);
    Thread thread = {.name = cursor_string(cursor)};
    thread.process = get_below(cursor, profile->processes.count);
    thread.tid =
        (int32_t)get_difference(cursor, (uint64_t)profile->processes.items[thread.process].pid);
    if (cursor->failed)
        return;
    uint32_t id = profile_add_thread(profile, thread);
    if (back)
        profile->threads.items[id - back] = profile->threads.items[--profile->threads.count];
}

static void get_mapping(Decoder *decoder, Cursor *cursor) {
    Profile *profile = decoder->profile;
    Mapping *mapping = &decoder->stacks.mapping;
    mapping->process =
        checked(cursor, get_difference(cursor, mapping->process), profile->processes.count);
    mapping->start = get_difference(cursor, mapping->start);
    mapping->time = get_difference(cursor, mapping->time);
    mapping->module = get_below(cursor, profile->modules.count);
    mapping->end = mapping->start + cursor_uleb(cursor);
    mapping->offset = cursor_uleb(cursor);
    mapping->bias = mapping->start - cursor_uleb(cursor);
    if (!cursor->failed)
        VECTOR_PUSH(&profile->mappings, *mapping);
}

static void get_frame(Decoder *decoder, Cursor *columns) {
    Profile *profile = decoder->profile;
    Cursor *modules = &columns[0];
    Cursor *addresses = &columns[1];
    uint64_t stored = cursor_uleb(modules);
    Frame frame = {.module = checked(modules, stored >> 1, profile->modules.count)};
    frame.variant = stored & 1 ? (uint32_t)cursor_uleb(modules) : 0;
    VECTOR_EXTEND_TO(&decoder->stacks.address_in_module, profile->modules.count);
    uint64_t *before = &decoder->stacks.address_in_module.items[frame.module];
    frame.address = *before = get_difference(addresses, *before);
    if (!modules->failed && !addresses->failed)
        VECTOR_PUSH(&profile->frames, frame);
}

static void get_stack(Decoder *decoder, Cursor *columns) {
    Profile *profile = decoder->profile;
    StackHistory *history = &decoder->stacks;
    Cursor *codes = &columns[0];
    Cursor *callers = &columns[1];
    Cursor *frames = &columns[2];
    unsigned stored = checked(codes, cursor_u8(codes), 2 * (CODE_RECENT + RECENT_CALLEES));
    unsigned code = stored >> 1;
    uint32_t distance = stored & 1 ? get_below(callers, profile->stacks.count) : 0;
    StackNode node = {.caller = (uint32_t)profile->stacks.count - 1 - distance};
    VECTOR_EXTEND_TO(&history->callees, profile->frames.count);
    RecentCallees *recent = &history->callees.items[profile->stacks.items[node.caller].frame];
    size_t position = code >= CODE_RECENT ? code - CODE_RECENT : RECENT_CALLEES - 1;
    uint64_t frame = code == CODE_NEXT_FRAME    ? history->highest_frame + 1
                     : code == CODE_SPELLED_OUT ? cursor_uleb(frames)
                                                : recent->frames[position];
    node.frame = checked(frames, frame - 1, profile->frames.count - 1) + 1;
    if (codes->failed || callers->failed || frames->failed)
        return;
    history_note_callee(history, recent, position, node.frame);
    VECTOR_PUSH(&profile->stacks, node);
}

static void get_sample(Decoder *decoder, Cursor *columns) {
    Profile *profile = decoder->profile;
    StackHistory *history = &decoder->stacks;
    Cursor *details = &columns[1];
    Cursor *times = &columns[2];
    Cursor *new_stacks = &columns[3];
    Cursor *old_stacks = &columns[4];
    unsigned kind = cursor_u8(&columns[0]);
    Sample sample = {.thread = history->thread, .end = kind & 3};
    sample.state = (uint8_t)checked(details, kind >> 2 & 3, STATE_COUNT);
    if (kind & HAS_THREAD)
        sample.thread =
            checked(details, get_difference(details, history->thread), profile->threads.count);
    VECTOR_EXTEND_TO(&history->threads, profile->threads.count);
    ThreadHistory before = history_expect(history, sample.thread);
    sample.cpu = kind & HAS_CPU ? (uint16_t)cursor_uleb(details) : before.cpu;
    sample.weight = kind & HAS_WEIGHT ? get_difference(details, before.weight) : before.weight;
    if (sample.weight > TOTAL_WEIGHT_LIMIT - profile_total_weight(profile))
        cursor_fail(details);
    sample.flags = kind & HAS_FLAGS ? cursor_u8(details) : 0;
    uint64_t expected = history_expect_time(&before, profile->recording.unit, sample.weight);
    sample.time = get_difference(times, expected) * MICROSECOND;
    uint64_t added = cursor_uleb(new_stacks);
    sample.stack =
        checked(old_stacks, added ? history->highest_stack + added : cursor_uleb(old_stacks),
                profile->stacks.count);
    if (details->failed || times->failed || new_stacks->failed || old_stacks->failed)
        return;
    history_note_sample(history, &sample);
    profile_add_sample(profile, sample);
}

static void get_text(Decoder *decoder, Cursor *cursor) {
    Strings *text = &decoder->profile->names.text;
    size_t expected = strings_count(text);
    if (strings_intern(text, cursor_string(cursor)) != expected)
        cursor_fail(cursor);
}

static void get_function(Decoder *decoder, Cursor *cursor) {
    Names *names = &decoder->profile->names;
    uint32_t *highest = &decoder->names.highest_text;
    size_t texts = strings_count(&names->text);
    uint64_t stored = cursor_uleb(cursor);
    Function function = {.module = checked(cursor, stored >> 1, decoder->profile->modules.count),
                         .nameless = stored & 1};
    function.name = get_id(cursor, highest, texts);
    function.linkage_name = get_id(cursor, highest, texts);
    function.file = get_id(cursor, highest, texts);
    function.line = (uint32_t)cursor_uleb(cursor);
    if (!function.name)
        cursor_fail(cursor);
    if (!cursor->failed)
        VECTOR_PUSH(&names->functions, function);
}

static void get_named_frame(Decoder *decoder, Cursor *columns) {
    Names *names = &decoder->profile->names;
    NameHistory *history = &decoder->names;
    Cursor *frames = &columns[0];
    Cursor *functions = &columns[1];
    Cursor *places = &columns[2];
    history->frame =
        checked(frames, get_difference(frames, history->frame), decoder->profile->frames.count);
    CallRange range = {(uint32_t)names->calls.count, get_below(frames, MAX_INLINE_DEPTH + 1)};
    for (uint32_t level = 0; level < range.count; level++) {
        uint32_t function = get_id(functions, &history->highest_function, names->functions.count);
        if (!function)
            cursor_fail(functions);
        Call *call = history_call(history, names, function);
        int64_t stored = cursor_sleb(places);
        call->line += (uint32_t)(stored >> 1);
        if (stored & 1)
            call->file = get_below(places, strings_count(&names->text));
        VECTOR_PUSH(&names->calls, *call);
    }
    if (frames->failed || functions->failed || places->failed)
        return;
    VECTOR_EXTEND_TO(&names->of_frame, (size_t)history->frame + 1);
    names->of_frame.items[history->frame] = range;
}

static void get_origin(Decoder *decoder, Cursor *cursor) {
    Names *names = &decoder->profile->names;
    uint32_t module = get_below(cursor, decoder->profile->modules.count);
    uint32_t text = get_below(cursor, strings_count(&names->text));
    if (!cursor->failed)
        names_set_origin(names, module, names_text(names, text));
}

static void get_turn(Decoder *decoder, Cursor *cursor) {
    Names *names = &decoder->profile->names;
    Turn turn = {.since = cursor_uleb(cursor)};
    turn.frame = get_below(cursor, decoder->profile->frames.count);
    turn.call.function = get_below(cursor, names->functions.count);
    turn.call.file = get_below(cursor, strings_count(&names->text));
    turn.call.line = (uint32_t)cursor_uleb(cursor);
    if (!turn.call.function)
        cursor_fail(cursor);
    if (!cursor->failed)
        VECTOR_PUSH(&names->turns, turn);
}

static inline bool decode_rows(Decoder *decoder, Cursor *columns, Column first, Column last,
                               RowDecoder *decode) {
    bool failed = false;
    while (!failed && cursor_left(&columns[first])) {
        decode(decoder, &columns[first]);
        for (Column column = first; column <= last; column++)
            failed |= columns[column].failed;
    }
    return !failed;
}

bool decode_chunk(Decoder *decoder, Cursor columns[COLUMN_COUNT]) {
    decoder->ended = cursor_left(&columns[COLUMN_END]);
#define ROWS(first, last, decode)                                                                  \
    decode_rows(decoder, columns, COLUMN_##first, COLUMN_##last, decode)
    return ROWS(RECORDING, RECORDING, get_recording) && ROWS(NOTES, NOTES, get_note) &&
           ROWS(MODULES, MODULES, get_module) && ROWS(PROCESSES, PROCESSES, get_process) &&
           ROWS(THREADS, THREADS, get_thread) && ROWS(MAPPINGS, MAPPINGS, get_mapping) &&
           ROWS(FRAME_MODULES, FRAME_ADDRESSES, get_frame) &&
           ROWS(STACK_CODES, STACK_FRAMES, get_stack) &&
           ROWS(SAMPLE_KINDS, SAMPLE_OLD_STACKS, get_sample) && ROWS(TEXTS, TEXTS, get_text) &&
           ROWS(FUNCTIONS, FUNCTIONS, get_function) &&
           ROWS(NAMED_FRAMES, CALL_PLACES, get_named_frame) && ROWS(ORIGINS, ORIGINS, get_origin) &&
           ROWS(TURNS, TURNS, get_turn);
#undef ROWS
}
