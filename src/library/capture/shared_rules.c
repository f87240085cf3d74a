#include "library/capture/shared_rules.h"

#include "base/hash.h"
#include "library/capture/receipts.h"

// Keys from here on are a build's number and an offset. No code lies this high.
constexpr uint64_t FIRST_BUILD_KEY = UINT64_C(1) << (FAR_SHIFT - 1);
enum { BUILD_COUNT = 1 << 13, BUILD_PROBES = 32, BUILD_SHIFT = 32 };

_Atomic SharedRule shared_rules[2][SLOT_BITS / 8 + 1];
// Digests of build ids. A slot is written once, and its index is that build's number.
static _Atomic uint64_t builds[BUILD_COUNT];

// Other code than the kernel's may call its frame a signal's, and lay it out as it likes.
static bool is_kernels_signal_frame(const FullRule *rule) {
    const RuleRow *row = &rule->row;
    ValueRule pc = row->registers[HOST_PC];
    return rule->is_signal_frame && row->cfa.kind == VALUE_IN_REGISTER &&
           row->cfa.operand == HOST_SP && !row->cfa_offset && pc.kind == VALUE_AT_OFFSET &&
           pc.operand == SIGNAL_PC;
}

// 0 if it does not fit.
static SharedRule pack(const FullRule *full) {
    if (rule_is_root(full))
        return SHARED_ROOT;
    if (is_kernels_signal_frame(full))
        return SHARED_TRAMPOLINE;
    CompactRule rule = rule_compact(ARCH_HOST, full);
    if ((rule.kind != RULE_FROM_SP && rule.kind != RULE_FROM_FP) || !rule.return_offset)
        return 0;
    uint64_t return_offset = (uint64_t)((int64_t)rule.cfa_offset + rule.return_offset);
    uint64_t gap = rule.fp_offset ? (uint64_t)(rule.return_offset - rule.fp_offset) : 0;
    uint64_t far = IS_X86 ? return_offset : rule.cfa_offset;
    SharedRule packed = far / FAR_UNIT << FAR_SHIFT | return_offset / 8 % NEAR_LIMIT << NEAR_SHIFT |
                        gap / 8 % GAP_LIMIT << GAP_SHIFT |
                        (rule.kind == RULE_FROM_FP ? SHARED_FROM_FP : 0) | SHARED_ORDINARY;
    bool fits = shared_cfa_offset(packed) == rule.cfa_offset &&
                shared_return_offset(packed) == return_offset && shared_fp_gap(packed) == gap;
    return fits ? packed : 0;
}

void shared_put(const Loaded *object, const SharedKeys *keys, uint64_t pc, const FullRule *rule) {
    uint64_t key = pc + keys->offset;
    SharedRule packed = pack(rule);
    if (!packed || key >> FAR_SHIFT)
        return;
    packed |= key & KEY_BITS;
    if (keys->checked.size) {
        uint64_t fde = loaded_fde(object, pc - 1);
        if (!fde || !(packed & SHARED_ORDINARY))
            return;
        receipt_put(keys->checked, fde, key, packed);
    }
    SharedRule old = atomic_exchange_explicit(shared_slot(0, key), packed, memory_order_relaxed);
    if (old && old != packed)
        atomic_store_explicit(shared_slot(1, key), old, memory_order_relaxed);
}

bool shared_keys_of(const Loaded *object, SharedKeys *keys) {
    *keys = (SharedKeys){};
    if (!object->map)
        return false;
    if (loaded_is_permanent(object))
        return object->end < FIRST_BUILD_KEY;
    Bytes id = loaded_build_id(object);
    if (!id.size)
        keys->checked = loaded_segment(object, object->frame_header);
    uint64_t size = object->end - object->map->l_addr;
    if ((!id.size && !keys->checked.size) || size >> BUILD_SHIFT)
        return false;
    // With no id, the layout tells most libraries apart, and receipts tell the rest.
    uint64_t digest = id.size
                          ? hash_bytes(id.data, id.size)
                          : hash_pair(size, (uintptr_t)keys->checked.data - object->map->l_addr);
    digest |= UINT64_C(1) << 63;
    for (uint64_t probe = 0; probe < BUILD_PROBES; probe++) {
        uint64_t number = (digest + probe) % BUILD_COUNT;
        uint64_t held = builds[number];
        if ((!held && atomic_compare_exchange_strong(&builds[number], &held, digest)) ||
            held == digest) {
            // The last term keeps different builds' first pages out of the same slots.
            keys->offset = FIRST_BUILD_KEY + (number << (BUILD_SHIFT + 1)) - object->map->l_addr +
                           (digest >> 16 & SLOT_BITS);
            return true;
        }
    }
    return false;
}
