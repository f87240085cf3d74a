#include "record/builder.h"

typedef enum { LEVEL_USER, LEVEL_SIGNAL_RETURN, LEVEL_KERNEL } LevelKind;

typedef struct {
    uint64_t address;
    uint32_t node;
    LevelKind kind;
} Level;

// A thread's next sample shares most of its outer frames with its last one, and keeps their nodes.
typedef struct {
    VECTOR(Level) levels; // outermost first
    size_t valid;         // how many levels have a good `node`
    uint64_t layout;      // of the process, and
    uint32_t serial;      // the part, that the nodes and `row` are good for
    uint32_t row;
    uint32_t revision; // of the process, that the rows show
    StackEnd end;
    uint8_t flags;
} ThreadStack;

void builder_begin(Builder *builder, Part *part) {
    builder->part = part;
    builder->kernel_module = builder->unknown_module = 0;
}

void builder_deinit(Builder *builder) {
    name_source_release(TAKE(builder->kernel_names));
    VECTOR_FREE(&builder->located);
}

void builder_release_thread(void *attachment) {
    ThreadStack *stack = attachment;
    VECTOR_FREE(&stack->levels);
    free(stack);
}

static inline void set_level(ThreadStack *stack, size_t depth, uint64_t address, LevelKind kind) {
    Level *level = &stack->levels.items[depth];
    if (depth < stack->valid && level->address == address && level->kind == kind)
        return;
    stack->valid = MIN(stack->valid, depth);
    *level = (Level){address, 0, kind};
}

void builder_set_stack(TrackedThread *thread, const SampledStack *sampled) {
    if (UNLIKELY(!thread->attachment))
        thread->attachment = NEW(ThreadStack);
    ThreadStack *stack = thread->attachment;
    stack->levels.count = 0;
    VECTOR_RESERVE(&stack->levels, sampled->count + sampled->kernel.count);
    size_t depth = 0;
    for (size_t index = sampled->count; index-- > 0;) {
        const UnwindFrame *frame = &sampled->frames[index];
        set_level(stack, depth++, frame->address,
                  frame->flags & FRAME_SIGNAL_RETURN ? LEVEL_SIGNAL_RETURN : LEVEL_USER);
    }
    for (size_t index = sampled->kernel.count; index-- > 0;)
        set_level(stack, depth++, call_chain_address(&sampled->kernel, index), LEVEL_KERNEL);
    stack->levels.count = depth;
    stack->valid = MIN(stack->valid, depth);
    stack->end = sampled->end;
    stack->flags = sampled->flags;
}

static uint32_t process_row(Builder *builder, TrackedProcess *process) {
    if (process->noted.profile != builder->part->serial) {
        Process row = {process->pid,  process->parent_pid, process->start_time,
                       process->name, process->cgroup,     process->arguments};
        process->noted.profile = builder->part->serial;
        process->noted.process = profile_add_process(builder->part->profile, row);
        process->noted.jit_module = 0;
    }
    return process->noted.process;
}

static uint32_t module_of_binary(Builder *builder, Binary *binary) {
    Part *part = builder->part;
    if (UNLIKELY(binary->noted.profile != part->serial)) {
        Module module = {binary->path, binary->build_id, MODULE_FILE, !binary->object};
        // With no build id, a file of the same name may hold other code.
        binary->noted.module = binary->build_id.size ? profile_intern_module(part->profile, module)
                                                     : profile_add_module(part->profile, module);
        binary->noted.profile = part->serial;
    }
    return binary->noted.module;
}

static uint32_t module_once(Builder *builder, uint32_t *id, Module module) {
    if (UNLIKELY(!*id))
        *id = profile_add_module(builder->part->profile, module);
    return *id;
}

static void note_mapping(Builder *builder, const TrackedProcess *process, Region *region,
                         uint32_t module) {
    region->noted = builder->part->serial;
    VECTOR_PUSH(&builder->part->profile->mappings,
                (Mapping){process->noted.process, module, region->code.start, region->code.end,
                          region->offset, region->code.bias, region->time});
}

// What a level of the stack turned out to be, on its way to the profile.
struct Located {
    Frame frame;
    NameSource *names;
    const char *problem;
    uint64_t time; // to ask about, if not the sample's
};

// Asks for the frame's name if it is new.
static inline uint32_t intern(Builder *builder, const Located *located, uint64_t time) {
    Part *part = builder->part;
    Frame frame = located->frame;
    size_t known = part->profile->frames.count;
    uint32_t id = profile_intern_frame(part->profile, frame);
    if (id < known)
        return id;
    if (frame.variant == VARIANT_SIGNAL_RETURN) {
        VECTOR_PUSH(&part->signal_frames, id);
        VECTOR_PUSH(&part->signal_frames, frame.module);
    } else {
        name_request_add(part_request(part, frame.module, located->names, located->problem), id,
                         (NameQuery){frame.address, located->time ?: time});
    }
    return id;
}

// `*region` is that of the level before, which is mostly this one's too.
static inline Located locate(Builder *builder, TrackedProcess *process, const Level *level,
                             Region **region) {
    Frame frame = {level->address, 0,
                   level->kind == LEVEL_SIGNAL_RETURN ? VARIANT_SIGNAL_RETURN : VARIANT_PLAIN};
    if (level->kind == LEVEL_KERNEL) {
        if (UNLIKELY(!builder->kernel_module))
            builder->kernel_module = profile_add_module(
                builder->part->profile, (Module){"[kernel]", builder->kernel_id, MODULE_KERNEL});
        frame.module = builder->kernel_module;
        return (Located){frame, builder->kernel_names};
    }
    if (!*region || level->address < (*region)->code.start || level->address >= (*region)->code.end)
        *region = address_space_find(&process->space, level->address);
    if (UNLIKELY(!*region)) {
        frame.module = module_once(builder, &builder->unknown_module, (Module){"[unknown]"});
        return (Located){frame, nullptr, "none, as no mapping is known at these addresses"};
    }
    Binary *binary = (*region)->binary;
    frame.address -= (*region)->code.bias;
    frame.module = binary ? module_of_binary(builder, binary)
                          : module_once(builder, &process->noted.jit_module,
                                        (Module){"[jit]", .kind = MODULE_JIT});
    if (UNLIKELY((*region)->noted != builder->part->serial))
        note_mapping(builder, process, *region, frame.module);
    if (binary)
        return (Located){frame, binary->names, binary->problem};
    return (Located){frame, process->jit_names, .time = process->jit_time};
}

// Gives nodes to the levels that have none. It takes two passes, so that cache misses overlap.
static uint32_t add_levels(Builder *builder, TrackedProcess *process, ThreadStack *stack,
                           uint64_t time) {
    Profile *profile = builder->part->profile;
    Level *levels = stack->levels.items;
    size_t first = stack->valid;
    VECTOR_RESERVE(&builder->located, stack->levels.count);
    Located *located = builder->located.items;
    Region *region = nullptr;
    for (size_t depth = first; depth < stack->levels.count; depth++) {
        located[depth] = locate(builder, process, &levels[depth], &region);
        profile_expect_frame(profile, located[depth].frame);
    }
    uint32_t node = first ? levels[first - 1].node : 0;
    for (size_t depth = first; depth < stack->levels.count; depth++)
        node = levels[depth].node =
            profile_intern_stack(profile, node, intern(builder, &located[depth], time));
    stack->valid = stack->levels.count;
    return node;
}

// Rows change only with a sample, so the new name that an exec shows first never reaches them.
static void update_rows(Profile *profile, const TrackedThread *thread, ThreadStack *stack) {
    const TrackedProcess *process = thread->process;
    Process *row = &profile->processes.items[process->noted.process];
    row->name = strings_keep(&profile->text, process->name);
    row->cgroup = strings_keep(&profile->text, process->cgroup);
    row->arguments = strings_keep(&profile->text, process->arguments);
    profile->threads.items[stack->row].name = strings_keep(&profile->text, thread->name);
    stack->revision = process->revision;
}

void builder_charge(Builder *builder, TrackedThread *thread, uint64_t time,
                    const SampleEvent *event) {
    ThreadStack *stack = thread->attachment;
    if (!stack || !event->weight)
        return;
    Profile *profile = builder->part->profile;
    TrackedProcess *process = thread->process;
    if (UNLIKELY(stack->serial != builder->part->serial)) {
        stack->row = profile_add_thread(
            profile, (Thread){process_row(builder, process), thread->tid, thread->name});
        stack->serial = builder->part->serial;
        stack->valid = 0;
    }
    if (UNLIKELY(stack->revision != process->revision))
        update_rows(profile, thread, stack);
    if (stack->layout != process->layout) {
        stack->layout = process->layout;
        stack->valid = 0;
    }
    if (UNLIKELY(process->has_jitdump && !process->jit_time))
        *map_at(&builder->part->timed_threads, stack->row) = true;
    uint32_t node = add_levels(builder, process, stack, time);
    profile_add_sample(profile, (Sample){time, event->weight, stack->row, node, event->cpu,
                                         event->state, stack->end, stack->flags});
}
