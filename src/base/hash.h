// Hashes for tables and stamps. They are no defence against an adversary. Async-signal-safe.
#pragma once

#include "base/common.h"

uint64_t hash_bytes(const void *data, size_t size);

static inline uint64_t hash_pair(uint64_t a, uint64_t b) {
    __uint128_t product = (__uint128_t)(a ^ 0x9e3779b97f4a7c15) * (b ^ 0xd6e8feb86659fd93);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}
