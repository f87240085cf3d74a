#include "library/trace.h"

#include "base/string_table.h"
#include "unwind/tables.h"

constexpr size_t NAME_CACHE_LIMIT = 32 * MIB;

typedef struct {
    spoor_trace public;
    VECTOR(spoor_frame) frames;
    Strings strings;
} Trace;

typedef struct {
    NameSource *source; // valid only until it has been asked
    uint64_t address;
    spoor_frame *calls; // with only their names filled in
    size_t depth;
} Chain;

typedef VECTOR(Chain *) Chains;

typedef struct {
    Arena *storage;
    Chain **chains;
} Batch;

void name_cache_deinit(NameCache *cache) {
    map_deinit(&cache->chains);
    arena_deinit(&cache->storage);
    *cache = (NameCache){};
}

static const char *copy_if_known(Arena *storage, const char *text) {
    return text ? arena_copy_string(storage, text) : nullptr;
}

static void keep_answer(void *context, size_t query, const NamedCall *calls, size_t depth) {
    Batch *batch = context;
    Chain *chain = batch->chains[query];
    chain->calls = arena_allocate(batch->storage, depth * sizeof *chain->calls);
    chain->depth = depth;
    for (size_t index = 0; index < depth; index++)
        chain->calls[index] =
            (spoor_frame){.function = copy_if_known(batch->storage, calls[index].name),
                          .file = copy_if_known(batch->storage, calls[index].file),
                          .line = calls[index].line,
                          .inlined = index + 1 < depth};
}

static int compare_sources(const void *a, const void *b) {
    return COMPARE((uintptr_t)(*(Chain *const *)a)->source,
                   (uintptr_t)(*(Chain *const *)b)->source);
}

static void ask_sources(NameCache *cache, Chains *unnamed) {
    VECTOR_SORT(unnamed, compare_sources);
    SCOPED_FREE NameQuery *queries = NEW_ARRAY(NameQuery, unnamed->count);
    for (size_t first = 0, count; first < unnamed->count; first += count) {
        Batch batch = {&cache->storage, unnamed->items + first};
        NameSource *source = batch.chains[0]->source;
        for (count = 0; first + count < unnamed->count && batch.chains[count]->source == source;
             count++)
            queries[count] = (NameQuery){batch.chains[count]->address};
        source->ops->resolve(source, queries, count, keep_answer, &batch);
    }
}

// null if nothing could name the address. A chain that is new is added to `unnamed`.
static Chain *chain_of(NameCache *cache, const TrackedProcess *process, uint64_t address,
                       Chains *unnamed) {
    const Region *region = address_space_find(&process->space, address);
    NameSource *source = !region          ? nullptr
                         : region->binary ? region->binary->names
                                          : process->jit_names;
    if (!source)
        return nullptr;
    address -= region->code.bias;
    bool is_lasting = region->code.tables && address <= UINT32_MAX;
    uint64_t key = is_lasting ? pair_key(region->code.tables->id, (uint32_t)address) : 0;
    Chain *chain = map_get_pointer(&cache->chains, key);
    if (chain)
        return chain;
    chain = arena_allocate(&cache->storage, sizeof *chain);
    *chain = (Chain){source, address};
    VECTOR_PUSH(unnamed, chain);
    if (is_lasting)
        map_put_pointer(&cache->chains, key, chain);
    return chain;
}

static const char *keep_if_known(Trace *trace, const char *text) {
    return text ? strings_keep(&trace->strings, text) : nullptr;
}

static void add_frames(Trace *trace, const TrackedProcess *process, const UnwindFrame *real,
                       const Chain *chain) {
    const Region *region = address_space_find(&process->space, real->address);
    const Binary *binary = region ? region->binary : nullptr;
    for (size_t index = 0; index < (chain ? chain->depth : 1); index++) {
        spoor_frame frame = chain ? chain->calls[index] : (spoor_frame){};
        frame.address = frame_pc(real);
        frame.binary_address = binary ? real->address - region->code.bias : 0;
        frame.binary = keep_if_known(trace, binary ? binary->path : nullptr);
        frame.function = keep_if_known(trace, frame.function);
        frame.file = keep_if_known(trace, frame.file);
        frame.guessed = real->flags & FRAME_GUESSED;
        VECTOR_PUSH(&trace->frames, frame);
    }
}

spoor_trace *trace_create(NameCache *cache, const TrackedProcess *process,
                          const UnwindFrame *frames, size_t count) {
    if (cache->storage.total > NAME_CACHE_LIMIT)
        name_cache_deinit(cache);
    SCOPED_FREE Chain **chains = NEW_ARRAY(Chain *, count);
    SCOPED_VECTOR Chains unnamed = {};
    for (size_t index = 0; index < count; index++)
        chains[index] = chain_of(cache, process, frames[index].address, &unnamed);
    ask_sources(cache, &unnamed);

    Trace *trace = NEW(Trace);
    for (size_t index = 0; index < count; index++)
        add_frames(trace, process, &frames[index], chains[index]);
    trace->public = (spoor_trace){trace->frames.items, trace->frames.count};
    return &trace->public;
}

void spoor_trace_free(spoor_trace *public) {
    if (!public)
        return;
    Trace *trace = CONTAINER_OF(public, Trace, public);
    VECTOR_FREE(&trace->frames);
    strings_deinit(&trace->strings);
    free(trace);
}
