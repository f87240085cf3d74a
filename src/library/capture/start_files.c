#include "library/capture/start_files.h"

#include "base/cursor.h"
#include "library/capture/own_registers.h"
#include "unwind/trace.h"

// The largest _init or _fini; and how far the few other functions lie around the first destructor.
enum { STUB_SIZE = 32, BEFORE_DESTRUCTOR = IS_X86 ? 112 : 160, AFTER_DESTRUCTOR = 80 };

static bool trace_near_destructor(Code *code, uint64_t pc, bool is_interrupted, CompactRule *rule) {
    Certainty certainty = trace_to_return(code, pc, is_interrupted ? 0 : TRACE_AFTER_CALL, rule);
    // Their only indirect jumps are tail calls, from functions that keep no frame.
    return certainty == TRACE_CERTAIN || (certainty == TRACE_DOUBTFUL && is_interrupted &&
                                          rules_equal(*rule, entry_rule(ARCH_HOST)));
}

static bool trace_from_tag(Code *code, int64_t tag, uint64_t place, uint64_t pc,
                           bool is_interrupted, CompactRule *rule) {
    if (tag == DT_INIT || tag == DT_FINI)
        return pc - place < STUB_SIZE &&
               trace_from_entry(code, place, pc, !is_interrupted, rule) == REACH_SURELY;
    if (tag != DT_FINI_ARRAY)
        return false;
    Cursor destructors = cursor_over(code_bytes(code, place));
    uint64_t start = cursor_u64(&destructors) - BEFORE_DESTRUCTOR;
    return pc - start < BEFORE_DESTRUCTOR + AFTER_DESTRUCTOR &&
           trace_near_destructor(code, pc, is_interrupted, rule);
}

bool start_files_rule(const struct link_map *map, const UnwindTables *tables, uint64_t pc,
                      bool is_interrupted, FullRule *rule) {
    Code code;
    code_init_whole(&code, tables);
    for (const Elf64_Dyn *entry = map ? map->l_ld : nullptr; entry && entry->d_tag; entry++) {
        CompactRule traced;
        if (trace_from_tag(&code, entry->d_tag, map->l_addr + entry->d_un.d_ptr, pc, is_interrupted,
                           &traced)) {
            *rule = rule_expand(ARCH_HOST, traced);
            return true;
        }
    }
    return false;
}
