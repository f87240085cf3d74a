#include "record/naming.h"

#include "base/clock.h"
#include "symbols/elf_names.h"

typedef struct {
    const NameRequest *request;
    Names *names;
    VECTOR(Call) calls;
    bool improved;
    // Answers mostly come in order of address, so those of one function come together.
    uint32_t last_function;
    uint64_t last_start;
} Answering;

void name_request_deinit(NameRequest *request) {
    name_source_release(TAKE(request->source));
    free(TAKE(request->problem));
    VECTOR_FREE(&request->frames);
    VECTOR_FREE(&request->queries);
}

void name_request_add(NameRequest *request, uint32_t frame, NameQuery query) {
    VECTOR_PUSH(&request->frames, frame);
    VECTOR_PUSH(&request->queries, query);
}

static bool repeats_last(const Answering *answering, const NamedCall *call) {
    const Function *last = &answering->names->functions.items[answering->last_function];
    if (!answering->last_function || last->file || call->declared_file)
        return false;
    if (!call->name || !*call->name)
        return last->nameless && call->start == answering->last_start;
    return strcmp(call->name, names_text(answering->names, last->name)) == 0;
}

static uint32_t function_of(const Answering *answering, const NamedCall *call) {
    Names *names = answering->names;
    const NameRequest *request = answering->request;
    if (!call->name || !*call->name)
        return names_intern_nameless(names, request->module, request->path, call->start);
    Function function = {.module = request->module, .line = call->declared_line};
    function.name = strings_intern(&names->text, call->name);
    function.linkage_name = strings_intern(&names->text, call->linkage_name);
    function.file = strings_intern(&names->text, call->declared_file);
    return names_intern_function(names, function);
}

static bool is_better(const Names *names, uint32_t frame, const NamedCall *real) {
    CallRange range = names->of_frame.items[frame];
    uint32_t function = names->calls.items[range.first + range.count - 1].function;
    return real->name && (real->line || names->functions.items[function].nameless);
}

static void take_answer(void *context, size_t query, const NamedCall *chain, size_t depth) {
    Answering *answering = context;
    uint32_t frame = answering->request->frames.items[query];
    if (answering->request->only_better && !is_better(answering->names, frame, &chain[depth - 1]))
        return;
    answering->calls.count = 0;
    for (const NamedCall *call = chain; call < chain + depth; call++) {
        if (!repeats_last(answering, call))
            answering->last_function = function_of(answering, call);
        answering->last_start = call->start;
        uint32_t function = answering->last_function;
        VECTOR_PUSH(
            &answering->calls,
            (Call){function, strings_intern(&answering->names->text, call->file), call->line});
    }
    uint64_t time = answering->request->queries.items[query].time;
    if (answering->request->is_for_turns)
        VECTOR_PUSH(&answering->names->turns,
                    (Turn){time / MICROSECOND, frame, answering->calls.items[0]});
    else
        names_set_frame(answering->names, frame, answering->calls.items, depth);
    answering->improved = true;
}

void name_request_answer(const NameRequest *request, Names *names) {
    NameSource *source = request->source;
    if (!source) {
        names_set_origin(names, request->module, request->problem);
        return;
    }
    Answering answering = {request, names};
    source->ops->resolve(source, request->queries.items, request->queries.count, take_answer,
                         &answering);
    VECTOR_FREE(&answering.calls);
    if (answering.improved)
        names_set_origin(names, request->module, source->ops->origin(source));
}

static void answer_from_file(NameRequest *request, Profile *profile, Finder *finder) {
    const Module *module = &profile->modules.items[request->module];
    SCOPED(object_release_scoped) Object *object = nullptr;
    error_free(finder_find_binary(finder, module->path, &module->build_id, &object));
    if (!object)
        return;
    VECTOR_FOR_EACH(query, &request->queries)
        query->address =
            module->by_offset ? object_address_at_offset(object, query->address) : query->address;
    request->source = elf_names_create(object, finder);
    name_request_answer(request, &profile->names);
}

void name_from_files(Profile *profile, Finder *finder) {
    size_t module_count = profile->modules.count;
    SCOPED_FREE NameRequest *requests = NEW_ARRAY(NameRequest, module_count);
    SCOPED_FREE bool *has_lines = NEW_ARRAY(bool, module_count);
    VECTOR_FOR_EACH(call, &profile->names.calls)
        has_lines[profile->names.functions.items[call->function].module] |= call->line != 0;

    // A file that had only symbols may have gained lines and inlined calls since.
    for (uint32_t id = 1; id < profile->frames.count; id++) {
        const Frame *frame = &profile->frames.items[id];
        const Module *module = &profile->modules.items[frame->module];
        bool nameless = profile_real_function(profile, id)->nameless;
        if (module->kind == MODULE_FILE && module->build_id.size &&
            frame->variant != VARIANT_SIGNAL_RETURN && (nameless || !has_lines[frame->module]))
            name_request_add(&requests[frame->module], id, (NameQuery){frame->address, 0});
    }
    for (uint32_t id = 1; id < module_count; id++) {
        NameRequest *request = &requests[id];
        request->module = id;
        request->path = profile->modules.items[id].path;
        request->only_better = true;
        if (request->frames.count)
            answer_from_file(request, profile, finder);
        name_request_deinit(request);
    }
}
