// The rule cache that all threads and signal handlers share. An entry is one word that holds both
// its key and its rule, so a plain load or store is all the synchronisation that it needs.
//
// A key is a return address, which is one more than the address that the rule is for. Code that can
// be unloaded is keyed by its build and offset instead, so nothing ever has to be invalidated.
// If it has no build id, an entry counts only with its receipt (receipts.h).
#pragma once

#include <stdatomic.h>

#include "library/capture/loaded.h"
#include "library/capture/own_registers.h"

// The bits of a key that pick the slot need not be stored, and the rule takes their place:
//
//   63                    17 16   9 8    5     4         3      2  0
//   [far offset][    key    ][ near ][FP gap][from fp][ordinary][key]
//
// Offsets are from sp or fp. On x86-64 the far one is the return address's, just under the CFA, and
// fills the top two bytes; on aarch64 it is the CFA's, and the near one is the return address's.
// The saved fp lies FP gap below the return address, or is unchanged for 0. A root is an entry with
// "from fp" alone, and a signal's trampoline one with that and a gap of 1.
typedef uint64_t SharedRule;

enum { SLOT_BITS = 0x1fff8, SHARED_ORDINARY = 8, SHARED_FROM_FP = 16 };
enum { GAP_SHIFT = 5, GAP_LIMIT = 16, NEAR_SHIFT = 9, NEAR_LIMIT = 256 };
typedef enum {
    SHARED_ROOT = SHARED_FROM_FP,
    SHARED_TRAMPOLINE = SHARED_FROM_FP | 1 << GAP_SHIFT
} SharedMark;
// A key is one bit wider than an address of code.
enum { FAR_SHIFT = IS_X86 ? 48 : 49, FAR_UNIT = IS_X86 ? 1 : 8 };
constexpr uint64_t KEY_BITS = ((UINT64_C(1) << FAR_SHIFT) - 1) & ~(uint64_t)SLOT_BITS;

// A key's entry is in its slot of the first table, or was pushed from there to the second.
extern __attribute__((visibility("hidden"))) _Atomic SharedRule shared_rules[2][SLOT_BITS / 8 + 1];

// Written in bytes, so that finding the slot costs one instruction.
static inline _Atomic SharedRule *shared_slot(unsigned table, uint64_t key) {
    return (_Atomic SharedRule *)((char *)shared_rules[table] + (key & SLOT_BITS));
}

// Whether there is an entry for `key` with these of the flags that `mask` selects.
static inline bool shared_find(uint64_t key, uint64_t mask, uint64_t flags, SharedRule *rule) {
    uint64_t wanted = (key & ~(uint64_t)SLOT_BITS) | flags;
    *rule = atomic_load_explicit(shared_slot(0, key), memory_order_relaxed);
    if (LIKELY((*rule & (KEY_BITS | mask)) == wanted))
        return true;
    *rule = atomic_load_explicit(shared_slot(1, key), memory_order_relaxed);
    return (*rule & (KEY_BITS | mask)) == wanted;
}

static inline bool shared_find_ordinary(uint64_t key, SharedRule *rule) {
    return shared_find(key, SHARED_ORDINARY, SHARED_ORDINARY, rule);
}

static inline bool shared_has_mark(uint64_t key, SharedMark mark) {
    SharedRule rule;
    return shared_find(key, SHARED_ORDINARY | SHARED_TRAMPOLINE, mark, &rule);
}

static inline uint64_t shared_return_offset(SharedRule rule) {
    return IS_X86 ? rule >> FAR_SHIFT : (rule >> NEAR_SHIFT) % NEAR_LIMIT * 8;
}

static inline uint64_t shared_cfa_offset(SharedRule rule) {
    return (rule >> FAR_SHIFT) * FAR_UNIT + (IS_X86 ? 8 : 0);
}

static inline uint64_t shared_fp_gap(SharedRule rule) {
    return (rule >> GAP_SHIFT) % GAP_LIMIT * 8;
}

// The same as shared_return_offset, but ready sooner: a load of just that field needs no shift, and
// the processor goes on with it while the comparison is still to come.
static inline uint64_t shared_return_offset_early(uint64_t key, SharedRule rule) {
    uint64_t offset = shared_return_offset(rule);
    if (!IS_X86)
        return offset;
    typedef uint16_t __attribute__((may_alias)) Field;
    uint64_t early = __atomic_load_n((Field *)shared_slot(0, key) + 3, __ATOMIC_RELAXED);
    // Hidden from the compiler, which would see that the two end up equal and use the slower.
    uint64_t compared = early;
    __asm__("" : "+r"(compared));
    if (UNLIKELY(compared != offset))
        __asm__ volatile("" : "=r"(early) : "0"(offset));
    return early;
}

// How the rules of one object are found.
typedef struct {
    uint64_t offset; // from an address to its key; 0 if the object is never unloaded
    Bytes checked;   // if its rules need receipts, the segment that those refer to
} SharedKeys;

// False if the object's rules cannot be kept.
bool shared_keys_of(const Loaded *object, SharedKeys *keys);
// Keeps the rule for a return address. Does nothing if an entry cannot hold the key or the rule.
void shared_put(const Loaded *object, const SharedKeys *keys, uint64_t pc, const FullRule *rule);
