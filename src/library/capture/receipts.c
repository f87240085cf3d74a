#include "library/capture/receipts.h"

#include <stdatomic.h>

#include "base/cursor.h"
#include "base/hash.h"

enum { SLOT_COUNT = 1 << 13, WAYS = 2, DIGEST_BITS = 36 };

// An FDE's offset in its segment, and then a digest. The newer of a slot's two comes first.
static _Atomic uint64_t receipts[SLOT_COUNT][WAYS];

static _Atomic uint64_t *slot_of(uint64_t key) {
    return receipts[key / 8 % SLOT_COUNT];
}

static inline Bytes entry_at(Bytes segment, uint64_t offset) {
    Cursor cursor = cursor_over(segment);
    cursor_seek(&cursor, offset);
    return cursor_bytes(&cursor, cursor_u32(&cursor));
}

// The offset may be one from another library, and lead to anything.
static inline uint64_t receipt_for(Bytes segment, uint64_t offset, uint64_t key, uint64_t rule) {
    enum { LONGEST_ENTRY = 64 << 10 };
    Bytes fde = entry_at(segment, offset);
    Cursor body = cursor_over(fde);
    Bytes cie = entry_at(segment, offset + sizeof(uint32_t) - cursor_u32(&body));
    if (!fde.size || !cie.size || fde.size + cie.size > LONGEST_ENTRY)
        return 0;
    uint64_t digest =
        hash_pair(hash_bytes(fde.data, fde.size) ^ key, hash_bytes(cie.data, cie.size) ^ rule);
    return offset << DIGEST_BITS | digest >> (64 - DIGEST_BITS);
}

void receipt_put(Bytes segment, uint64_t fde, uint64_t key, uint64_t rule) {
    _Atomic uint64_t *slot = slot_of(key);
    uint64_t receipt = receipt_for(segment, fde - (uintptr_t)segment.data, key, rule);
    uint64_t old = atomic_exchange_explicit(&slot[0], receipt, memory_order_relaxed);
    if (old && old != receipt)
        atomic_store_explicit(&slot[1], old, memory_order_relaxed);
}

bool receipt_holds(Bytes segment, uint64_t key, uint64_t rule) {
    for (size_t way = 0; way < WAYS; way++) {
        uint64_t receipt = atomic_load_explicit(&slot_of(key)[way], memory_order_relaxed);
        if (receipt && receipt == receipt_for(segment, receipt >> DIGEST_BITS, key, rule))
            return true;
    }
    return false;
}
