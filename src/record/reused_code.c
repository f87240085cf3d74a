#include "record/reused_code.h"

static uint64_t next_turn(const NameRequest *request, NameQuery query) {
    NameSource *source = request->source;
    return source && source->ops->next_turn ? source->ops->next_turn(source, query) : 0;
}

// `until` is by frame: when its latest name ceases to hold, or 0 for never.
static void ask_again(const Profile *profile, const Map *requests, const Sample *sample,
                      uint64_t *until) {
    for (StackNode node = {.caller = sample->stack}; node.caller;) {
        node = profile->stacks.items[node.caller];
        if (!until[node.frame] || sample->time < until[node.frame])
            continue;
        const Frame *frame = &profile->frames.items[node.frame];
        NameRequest *request = map_get_pointer(requests, frame->module);
        NameQuery query = {frame->address, sample->time};
        name_request_add(request, node.frame, query);
        until[node.frame] = next_turn(request, query);
    }
}

void name_reused_code(Profile *profile, const Map *requests, const Map *timed_threads) {
    if (!timed_threads->count)
        return;
    SCOPED_FREE uint64_t *until = NEW_ARRAY(uint64_t, profile->frames.count);
    MAP_FOR_EACH(slot, requests) {
        NameRequest *request = map_slot_pointer(slot);
        for (size_t index = 0; index < request->frames.count; index++)
            until[request->frames.items[index]] = next_turn(request, request->queries.items[index]);
        request->frames.count = request->queries.count = 0;
        request->is_for_turns = true;
    }
    VECTOR_FOR_EACH(sample, &profile->samples) {
        if (map_get(timed_threads, sample->thread))
            ask_again(profile, requests, sample, until);
    }
    MAP_FOR_EACH(slot, requests) {
        const NameRequest *request = map_slot_pointer(slot);
        if (request->frames.count)
            name_request_answer(request, &profile->names);
    }
}
