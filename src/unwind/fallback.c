#include "unwind/fallback.h"

StackEnd fallback_step(Walk *walk) {
    const UnwindFrame *frame = walk_frame(walk);
    unsigned word_size = walk->arch->word_size;
    uint64_t fp;
    uint64_t pc;
    if (walk_tables(walk, walk->region) || frame->fp < frame->sp ||
        !stack_read_word(&walk->stack, frame->fp, &fp) ||
        !stack_read_word(&walk->stack, frame->fp + word_size, &pc))
        return END_BROKEN;
    return walk_push(walk, pc, frame->fp + 2 * word_size, fp, FRAME_IS_CALLER | FRAME_BY_POINTER);
}
