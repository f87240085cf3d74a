#include "profile/file/encode.h"

enum { ROWS_PER_CHUNK = 1 << 18, PREFETCHED_NODES = 16 };

typedef struct {
    Chunk chunk;
    const ChunkSink *sink;
} Out;

static void out_flush(Out *out) {
    if (!chunk_is_empty(&out->chunk))
        out->sink->take(out->sink->context, &out->chunk);
}

static inline void out_end_row(Out *out) {
    if (++out->chunk.rows >= ROWS_PER_CHUNK)
        out_flush(out);
}

static inline Buffer *column(Out *out, Column id) {
    return &out->chunk.columns[id];
}

static void put_difference(Buffer *buffer, uint64_t value, uint64_t expected) {
    buffer_sleb(buffer, (int64_t)(value - expected));
}

// The next unused id is the likeliest, and is stored as 0; any other as itself plus one.
static void put_id(Buffer *buffer, uint32_t id, uint32_t *highest) {
    buffer_uleb(buffer, id == *highest + 1 ? 0 : (uint64_t)id + 1);
    *highest = MAX(*highest, id);
}

void stack_encoder_deinit(StackEncoder *encoder) {
    stack_history_deinit(&encoder->history);
    VECTOR_FREE(&encoder->note_counts);
    VECTOR_FREE(&encoder->process_stamps);
    VECTOR_FREE(&encoder->thread_stamps);
}

void name_encoder_deinit(NameEncoder *encoder) {
    name_history_deinit(&encoder->history);
    VECTOR_FREE(&encoder->origins);
}

static void put_recording(Buffer *buffer, const Profile *profile) {
    const Recording *it = &profile->recording;
    const Health *health = &profile->health;
    const char *texts[] = {it->source, it->event,          it->target,
                           it->host,   it->kernel_release, it->cpu_model};
    uint64_t numbers[] = {
        it->arch,        it->unit,     it->wall,     it->interval,      it->start_time,
        it->start_clock, it->duration, health->lost, health->throttled, health->accounted_cpu};
    for (size_t index = 0; index < COUNT_OF(texts); index++)
        buffer_string(buffer, texts[index]);
    for (size_t index = 0; index < COUNT_OF(numbers); index++)
        buffer_uleb(buffer, numbers[index]);
}

static void put_notes(StackEncoder *encoder, const Profile *profile, Out *out) {
    VECTOR_EXTEND_TO(&encoder->note_counts, profile->notes.count);
    for (size_t index = 0; index < profile->notes.count; index++) {
        const Note *note = &profile->notes.items[index];
        uint64_t *written = &encoder->note_counts.items[index];
        if (note->count == *written)
            continue;
        buffer_string(column(out, COLUMN_NOTES), note->text);
        buffer_uleb(column(out, COLUMN_NOTES), note->count - *written);
        *written = note->count;
    }
}

static void put_modules(StackEncoder *encoder, const Profile *profile, Out *out) {
    while (encoder->modules + 1 < profile->modules.count) {
        const Module *module = &profile->modules.items[++encoder->modules];
        Buffer *buffer = column(out, COLUMN_MODULES);
        buffer_string(buffer, module->path);
        buffer_uleb(buffer, module->kind);
        buffer_uleb(buffer, module->by_offset);
        buffer_uleb(buffer, module->build_id.size);
        buffer_append(buffer, module->build_id.bytes, module->build_id.size);
        out_end_row(out);
    }
}

// Starts a row that is new or changed with how far back from the next new row it is.
static bool put_row_number(Buffer *buffer, U64Vector *written, size_t id, uint64_t stamp) {
    if (id < written->count && written->items[id] == stamp)
        return false;
    buffer_uleb(buffer, MAX(written->count, 1) - id);
    VECTOR_EXTEND_TO(written, id + 1);
    written->items[id] = stamp;
    return true;
}

static void put_processes(StackEncoder *encoder, const Profile *profile, Out *out) {
    for (size_t id = 1; id < profile->processes.count; id++) {
        const Process *process = &profile->processes.items[id];
        Buffer *buffer = column(out, COLUMN_PROCESSES);
        uint64_t stamp = hash_pair(hash_pair((uintptr_t)process->name, (uintptr_t)process->cgroup),
                                   (uintptr_t)process->arguments);
        if (!put_row_number(buffer, &encoder->process_stamps, id, stamp))
            continue;
        buffer_string(buffer, process->name);
        buffer_string(buffer, process->cgroup);
        buffer_string(buffer, process->arguments);
        buffer_sleb(buffer, process->pid);
        buffer_sleb(buffer, process->parent_pid);
        put_difference(buffer, process->start_time, encoder->history.process_time);
        encoder->history.process_time = process->start_time;
        out_end_row(out);
    }
}

static void put_threads(StackEncoder *encoder, const Profile *profile, Out *out) {
    for (size_t id = 1; id < profile->threads.count; id++) {
        const Thread *thread = &profile->threads.items[id];
        Buffer *buffer = column(out, COLUMN_THREADS);
        if (!put_row_number(buffer, &encoder->thread_stamps, id, (uintptr_t)thread->name))
            continue;
        buffer_string(buffer, thread->name);
        buffer_uleb(buffer, thread->process);
        buffer_sleb(buffer, (int64_t)thread->tid - profile->processes.items[thread->process].pid);
        out_end_row(out);
    }
}

static void put_mappings(StackEncoder *encoder, const Profile *profile, Out *out) {
    Mapping *before = &encoder->history.mapping;
    while (encoder->mappings < profile->mappings.count) {
        const Mapping *mapping = &profile->mappings.items[encoder->mappings++];
        Buffer *buffer = column(out, COLUMN_MAPPINGS);
        put_difference(buffer, mapping->process, before->process);
        put_difference(buffer, mapping->start, before->start);
        put_difference(buffer, mapping->time, before->time);
        buffer_uleb(buffer, mapping->module);
        buffer_uleb(buffer, mapping->end - mapping->start);
        buffer_uleb(buffer, mapping->offset);
        buffer_uleb(buffer, mapping->start - mapping->bias);
        *before = *mapping;
        out_end_row(out);
    }
}

static void put_frames(StackEncoder *encoder, const Profile *profile, Out *out) {
    U64Vector *addresses = &encoder->history.address_in_module;
    VECTOR_EXTEND_TO(addresses, profile->modules.count);
    while (encoder->frames + 1 < profile->frames.count) {
        const Frame *frame = &profile->frames.items[++encoder->frames];
        Buffer *modules = column(out, COLUMN_FRAME_MODULES);
        buffer_uleb(modules, (uint64_t)frame->module << 1 | (frame->variant != 0));
        if (frame->variant)
            buffer_uleb(modules, frame->variant);
        put_difference(column(out, COLUMN_FRAME_ADDRESSES), frame->address,
                       addresses->items[frame->module]);
        addresses->items[frame->module] = frame->address;
        out_end_row(out);
    }
}

static void put_stacks(StackEncoder *encoder, const Profile *profile, Out *out) {
    StackHistory *history = &encoder->history;
    VECTOR_EXTEND_TO(&history->callees, profile->frames.count);
    while (encoder->stacks + 1 < profile->stacks.count) {
        StackNode node = profile->stacks.items[++encoder->stacks];
        size_t ahead = MIN(encoder->stacks + PREFETCHED_NODES, profile->stacks.count - 1);
        prefetch(&history->callees.items[profile->stacks.items[ahead].frame]);
        RecentCallees *recent = &history->callees.items[profile->stacks.items[node.caller].frame];
        size_t position = 0;
        while (position + 1 < RECENT_CALLEES && recent->frames[position] != node.frame)
            position++;
        unsigned code = recent->frames[position] == node.frame     ? CODE_RECENT + position
                        : node.frame == history->highest_frame + 1 ? CODE_NEXT_FRAME
                                                                   : CODE_SPELLED_OUT;
        size_t distance = encoder->stacks - 1 - node.caller;
        buffer_u8(column(out, COLUMN_STACK_CODES), (uint8_t)(code << 1 | (distance != 0)));
        if (distance)
            buffer_uleb(column(out, COLUMN_STACK_CALLERS), distance);
        if (code == CODE_SPELLED_OUT)
            buffer_uleb(column(out, COLUMN_STACK_FRAMES), node.frame);
        history_note_callee(history, recent, position, node.frame);
        out_end_row(out);
    }
}

static void put_sample(StackHistory *history, const Sample *sample, WeightUnit unit, Out *out) {
    ThreadHistory before = history_expect(history, sample->thread);
    Buffer *details = column(out, COLUMN_SAMPLE_DETAILS);
    unsigned kind = sample->end | sample->state << 2;
    if (sample->thread != history->thread) {
        kind |= HAS_THREAD;
        put_difference(details, sample->thread, history->thread);
    }
    if (sample->cpu != before.cpu) {
        kind |= HAS_CPU;
        buffer_uleb(details, sample->cpu);
    }
    if (sample->weight != before.weight) {
        kind |= HAS_WEIGHT;
        put_difference(details, sample->weight, before.weight);
    }
    if (sample->flags) {
        kind |= HAS_FLAGS;
        buffer_u8(details, sample->flags);
    }
    buffer_u8(column(out, COLUMN_SAMPLE_KINDS), (uint8_t)kind);
    put_difference(column(out, COLUMN_SAMPLE_TIMES), sample->time / MICROSECOND,
                   history_expect_time(&before, unit, sample->weight));
    bool is_new = sample->stack > history->highest_stack;
    buffer_uleb(column(out, COLUMN_SAMPLE_NEW_STACKS),
                is_new ? sample->stack - history->highest_stack : 0);
    if (!is_new)
        buffer_uleb(column(out, COLUMN_SAMPLE_OLD_STACKS), sample->stack);
    history_note_sample(history, sample);
    out_end_row(out);
}

void encode_stacks(StackEncoder *encoder, const Profile *profile, const ChunkSink *sink) {
    Out out = {.sink = sink};
    put_recording(column(&out, COLUMN_RECORDING), profile);
    put_notes(encoder, profile, &out);
    put_modules(encoder, profile, &out);
    put_processes(encoder, profile, &out);
    put_threads(encoder, profile, &out);
    put_mappings(encoder, profile, &out);
    put_frames(encoder, profile, &out);
    put_stacks(encoder, profile, &out);
    VECTOR_EXTEND_TO(&encoder->history.threads, profile->threads.count);
    while (encoder->samples < profile->samples.count)
        put_sample(&encoder->history, &profile->samples.items[encoder->samples++],
                   profile->recording.unit, &out);
    out_flush(&out);
}

static void put_functions(NameEncoder *encoder, const Names *names, Out *out) {
    uint32_t *highest = &encoder->history.highest_text;
    while (encoder->functions + 1 < names->functions.count) {
        const Function *function = &names->functions.items[++encoder->functions];
        Buffer *buffer = column(out, COLUMN_FUNCTIONS);
        buffer_uleb(buffer, (uint64_t)function->module << 1 | function->nameless);
        put_id(buffer, function->name, highest);
        put_id(buffer, function->linkage_name, highest);
        put_id(buffer, function->file, highest);
        buffer_uleb(buffer, function->line);
        out_end_row(out);
    }
}

static void put_call(NameHistory *history, const Names *names, const Call *call, Out *out) {
    put_id(column(out, COLUMN_CALL_FUNCTIONS), call->function, &history->highest_function);
    Call *before = history_call(history, names, call->function);
    bool moved = call->file != before->file;
    Buffer *places = column(out, COLUMN_CALL_PLACES);
    buffer_sleb(places, ((int64_t)call->line - before->line) * 2 + moved);
    if (moved)
        buffer_uleb(places, call->file);
    *before = *call;
}

static void put_named_frames(NameEncoder *encoder, const Names *names, Out *out) {
    for (uint32_t frame = 1; frame < names->of_frame.count; frame++) {
        CallRange range = names->of_frame.items[frame];
        if (!range.count || range.first < encoder->calls)
            continue;
        put_difference(column(out, COLUMN_NAMED_FRAMES), frame, encoder->history.frame);
        buffer_uleb(column(out, COLUMN_NAMED_FRAMES), range.count);
        encoder->history.frame = frame;
        for (uint32_t level = 0; level < range.count; level++)
            put_call(&encoder->history, names, &names->calls.items[range.first + level], out);
        out_end_row(out);
    }
    encoder->calls = names->calls.count;
}

static void put_origins(NameEncoder *encoder, const Names *names, Out *out) {
    VECTOR_EXTEND_TO(&encoder->origins, names->origin_of_module.count);
    for (size_t module = 0; module < names->origin_of_module.count; module++) {
        uint32_t origin = names->origin_of_module.items[module];
        if (origin == encoder->origins.items[module])
            continue;
        buffer_uleb(column(out, COLUMN_ORIGINS), module);
        buffer_uleb(column(out, COLUMN_ORIGINS), origin);
        encoder->origins.items[module] = origin;
    }
}

static void put_turns(NameEncoder *encoder, const Names *names, Out *out) {
    while (encoder->turns < names->turns.count) {
        const Turn *turn = &names->turns.items[encoder->turns++];
        uint64_t numbers[] = {turn->since, turn->frame, turn->call.function, turn->call.file,
                              turn->call.line};
        for (size_t index = 0; index < COUNT_OF(numbers); index++)
            buffer_uleb(column(out, COLUMN_TURNS), numbers[index]);
        out_end_row(out);
    }
}

void encode_names(NameEncoder *encoder, const Names *names, const ChunkSink *sink) {
    Out out = {.sink = sink};
    while (encoder->texts + 1 < strings_count(&names->text)) {
        buffer_string(column(&out, COLUMN_TEXTS), names_text(names, (uint32_t)++encoder->texts));
        out_end_row(&out);
    }
    put_functions(encoder, names, &out);
    put_turns(encoder, names, &out); // first, so that a cut leaves no name without its end
    put_named_frames(encoder, names, &out);
    put_origins(encoder, names, &out);
    out_flush(&out);
}

void encode_end(const ChunkSink *sink) {
    Out out = {.sink = sink};
    buffer_u8(column(&out, COLUMN_END), 0);
    out_flush(&out);
}
