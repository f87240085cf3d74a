#include "unwind/roots.h"

#include "unwind/trace.h"

enum { ENTRY_CODE_SIZE = 256, CLONE_BEFORE = 40, CLONE_AFTER = 40, STACK_ALIGNMENT = 16 };

// A library's entry point, if it has one at all, may be any function.
static bool is_far_from_start(const UnwindTarget *target, uint64_t sp) {
    return target->entry_sp && sp + (1 << 16) < target->entry_sp(target->context);
}

static bool is_entry_code(const Walk *walk, Code *code, const UnwindFrame *frame) {
    uint64_t entry = code->region->tables->entry + code->region->bias;
    CompactRule unused;
    return code->region->tables->entry && frame->address - entry < ENTRY_CODE_SIZE &&
           (code->region->is_loader || !is_far_from_start(walk->target, frame->sp)) &&
           trace_from_entry(code, entry, frame_pc(frame), frame->flags & FRAME_IS_CALLER,
                            &unused) >= REACH_AT_SOME_DEPTH;
}

// The first place in `code` with either mark, or its size.
static size_t find_mark(Bytes code, const Bytes marks[2]) {
    size_t at = 0;
    for (; at < code.size; at++) {
        Bytes rest = {code.data + at, code.size - at};
        if (code_starts_with(rest, marks[0]) || code_starts_with(rest, marks[1]))
            break;
    }
    return at;
}

// Between a system call whose result is tested at once, and the thread's exit.
static bool is_clone_code(const Walk *walk, Code *code, uint64_t pc) {
    Bytes bytes = code_bytes(code, pc - CLONE_BEFORE);
    if (bytes.size < CLONE_BEFORE + 4)
        return false;
    Bytes after = {bytes.data + CLONE_BEFORE, MIN(bytes.size - CLONE_BEFORE, (size_t)CLONE_AFTER)};
    return find_mark(after, walk->cpu->exit_marks) < after.size &&
           find_mark((Bytes){bytes.data, CLONE_BEFORE + 4}, walk->cpu->clone_marks) < CLONE_BEFORE;
}

bool roots_hold_frame(const Walk *walk) {
    const UnwindFrame *frame = walk_frame(walk);
    Code code;
    code_init(&code, walk->target, walk->region, walk->sampled->arch);
    return walk_tables(walk, walk->region) &&
           (is_entry_code(walk, &code, frame) || is_clone_code(walk, &code, frame_pc(frame)));
}

bool roots_confirm_cfa(const Walk *walk, CompactRule rule, uint64_t cfa) {
    const UnwindFrame *frame = walk_frame(walk);
    if (cfa % STACK_ALIGNMENT || !rule.return_offset)
        return false;
    Code code;
    CompactRule traced;
    code_init(&code, walk->target, walk->region, walk->sampled->arch);
    return trace_to_return(&code, frame_pc(frame),
                           frame->flags & FRAME_IS_CALLER ? TRACE_AFTER_CALL : 0,
                           &traced) != TRACE_CERTAIN ||
           (traced.kind == RULE_FROM_SP ? frame->sp : frame->fp) + traced.cfa_offset == cfa;
}
