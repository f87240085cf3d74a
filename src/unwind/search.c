#include "unwind/search.h"

void search_init(Search *search, Walk *walk) {
    search->walk = walk;
    search->frame = *walk_frame(walk);
    search->is_caller = search->frame.flags & FRAME_IS_CALLER;
    search->tables = walk_tables(walk, walk->region);
    search->ran_out = false;
    code_init(&search->code, walk->target, walk->region, walk->sampled->arch);
}

bool search_apply(Search *search, CompactRule rule, Caller *caller) {
    StackEnd end = walk_apply_compact(search->walk, rule, caller);
    search->ran_out |= end == END_TRUNCATED;
    return end == WALK_ON;
}

StackEnd search_accept(Search *search, const Caller *caller, uint8_t method) {
    return walk_push(search->walk, caller->pc, caller->sp, caller->fp, FRAME_IS_CALLER | method);
}

StackEnd search_put_on_trial(Search *search, const Caller *caller) {
    Walk *walk = search->walk;
    if (walk->trials == TRIAL_LIMIT)
        return DECLINED;
    walk->trials++;
    size_t count = walk->result->count;
    const CodeRegion *region = walk->region;
    StackEnd end = search_accept(search, caller, FRAME_GUESSED);
    if (end == WALK_ON)
        end = walk_run(walk);
    if (end == END_COMPLETE)
        return end;
    search->ran_out |= end == END_TRUNCATED;
    walk->result->count = count;
    walk->region = region;
    walk->registers_frame = 0;
    return DECLINED;
}
