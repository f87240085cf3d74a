#include "record/part.h"

#include "profile/turns.h"
#include "record/ready_chains.h"
#include "record/reused_code.h"

typedef struct {
    Part *part;
    Chunk chunk;
} WriteJob;

typedef struct {
    Part *part;
    Map requests;
    U32Vector signal_frames; // pairs of frame and module
    bool is_last;            // the driving thread has let go of the part
} NameJob;

Part *part_create(uint32_t serial, Worker *namer, Worker *writer, bool totals_only) {
    Part *part = NEW(Part);
    *part = (Part){profile_create(), serial, namer, writer, {.fd = -1}, .totals_only = totals_only};
    return part;
}

static void free_requests(Map *requests) {
    MAP_FOR_EACH(slot, requests) {
        name_request_deinit(map_slot_pointer(slot));
        free(map_slot_pointer(slot));
    }
    map_deinit(requests);
}

void part_destroy(Part *part) {
    if (!part)
        return;
    profile_destroy(part->profile);
    chunk_writer_deinit(&part->file);
    stack_encoder_deinit(&part->stack_encoder);
    name_encoder_deinit(&part->name_encoder);
    free_requests(&part->requests);
    free_requests(&part->last_requests);
    VECTOR_FREE(&part->signal_frames);
    map_deinit(&part->totals);
    map_deinit(&part->timed_threads);
    free(part);
}

NameRequest *part_request(Part *part, uint32_t module, NameSource *source, const char *problem) {
    // A runtime may write its names long after the code ran, or only as it exits.
    const Module *row = &part->profile->modules.items[module];
    Map *requests = row->kind == MODULE_JIT ? &part->last_requests : &part->requests;
    NameRequest *request = map_get_pointer(requests, module);
    if (!request) {
        request = NEW(NameRequest);
        *request = (NameRequest){module, row->path, name_source_retain(source),
                                 problem ? memory_copy_string(problem) : nullptr};
        map_put_pointer(requests, module, request);
    }
    return request;
}

static Error *write_chunk(void *argument) {
    SCOPED_FREE WriteJob *job = argument;
    Error *error = chunk_writer_write(&job->part->file, &job->chunk);
    chunk_deinit(&job->chunk);
    return error;
}

static void submit_chunk(void *context, Chunk *chunk) {
    WriteJob *job = NEW(WriteJob);
    *job = (WriteJob){context, *chunk};
    *chunk = (Chunk){};
    worker_submit(job->part->writer, write_chunk, job);
}

static Error *find_names(void *argument) {
    SCOPED_FREE NameJob *job = argument;
    Part *part = job->part;
    Names *names = &part->profile->names;
    MAP_FOR_EACH(slot, &job->requests)
        name_request_answer(map_slot_pointer(slot), names);
    if (job->is_last)
        name_reused_code(part->profile, &job->requests, &part->timed_threads);
    free_requests(&job->requests);
    for (size_t index = 0; index < job->signal_frames.count; index += 2) {
        Function marker = {.name = strings_intern(&names->text, "[signal]"),
                           .module = job->signal_frames.items[index + 1]};
        Call call = {.function = names_intern_function(names, marker)};
        names_set_frame(names, job->signal_frames.items[index], &call, 1);
    }
    VECTOR_FREE(&job->signal_frames);
    if (part->file.fd >= 0)
        encode_names(&part->name_encoder, names, &(ChunkSink){submit_chunk, part});
    return nullptr;
}

static void submit_requests(Part *part, Map *requests) {
    if (!requests->count && !part->signal_frames.count)
        return;
    NameJob *job = NEW(NameJob);
    *job = (NameJob){part, *requests, part->signal_frames, requests == &part->last_requests};
    *requests = (Map){};
    part->signal_frames = (U32Vector){};
    worker_submit(part->namer, find_names, job);
}

static void sum_samples(Part *part) {
    Sample *samples = part->profile->samples.items;
    for (size_t index = part->total_count; index < part->profile->samples.count; index++) {
        Sample sample = samples[index];
        if (map_get(&part->timed_threads, sample.thread)) {
            samples[part->total_count++] = sample;
            continue;
        }
        uint64_t kind = sample.state | sample.end << 8 | sample.flags << 16;
        uint64_t *total =
            map_at(&part->totals, hash_pair(pair_key(sample.thread, sample.stack), kind));
        if (*total) {
            samples[*total - 1].weight += sample.weight;
        } else {
            samples[part->total_count] = sample;
            *total = ++part->total_count;
        }
    }
    part->stack_encoder.samples = part->profile->samples.count = part->total_count;
}

void part_flush(Part *part) {
    if (part->file.fd >= 0)
        encode_stacks(&part->stack_encoder, part->profile, &(ChunkSink){submit_chunk, part});
    if (part->totals_only)
        sum_samples(part);
    submit_requests(part, &part->requests);
}

static Error *hand_over(void *argument) {
    Part *part = argument;
    Profile *profile = TAKE(part->profile);
    ProfileConsumer *consumer = part->consumer;
    void *context = part->context;
    part_destroy(part);
    profile_complete_names(profile);
    profile_apply_turns(profile);
    ready_chains_judge(profile);
    return consumer(context, profile);
}

static Error *end_file(void *argument) {
    Part *part = argument;
    if (part->file.fd >= 0)
        encode_end(&(ChunkSink){submit_chunk, part});
    worker_submit(part->writer, hand_over, part);
    return nullptr;
}

void part_close(Part *part, ProfileConsumer *consumer, void *context) {
    part->consumer = consumer;
    part->context = context;
    part_flush(part);
    submit_requests(part, &part->last_requests);
    worker_submit(part->namer, end_file, part);
}
