// Addresses to names: one interface over ELF files, the kernel and JIT code.
//
// Creating a source is cheap and may happen on any thread. All reading is put off until a name is
// asked for, which one thread does at a time.
#pragma once

#include <stdatomic.h>

#include "base/common.h"

typedef struct {
    uint64_t address; // link-time for an ELF file, else run-time
    uint64_t time;    // when it was sampled, for code that comes and goes; 0 if that is unknown
} NameQuery;

// One function of an inline chain. Strings are null where unknown.
typedef struct {
    const char *name;         // demangled
    const char *linkage_name; // as in the binary, if that differs
    const char *file;         // where in this function the address is
    uint32_t line;
    uint32_t declared_line;
    const char *declared_file;
    uint64_t start; // of the function, if it is not inlined; known even where the name is not
    uint32_t discriminator; // tells apart the blocks of code on one line, or 0
} NamedCall;

// The chain runs from the innermost inlined function to the real one, and has at least one member.
// It and its strings last until the callback returns.
typedef void NameCallback(void *context, size_t query, const NamedCall *chain, size_t depth);

typedef struct NameSource NameSource;

typedef struct {
    // Answers every query once, in any order.
    void (*resolve)(NameSource *source, const NameQuery *queries, size_t count,
                    NameCallback *callback, void *context);
    // For people: where the names came from, or why there are none and what would give them.
    const char *(*origin)(NameSource *source);
    void (*destroy)(NameSource *source);
    // Optional, after `resolve`: when other code next came to the address, or 0.
    uint64_t (*next_turn)(NameSource *source, NameQuery query);
} NameSourceOps;

struct NameSource {
    const NameSourceOps *ops;
    atomic_uint references;
};

static inline NameSource *name_source_retain(NameSource *source) {
    if (source)
        source->references++;
    return source;
}

static inline void name_source_release(NameSource *source) {
    if (source && --source->references == 0)
        source->ops->destroy(source);
}
DEFINE_SCOPED(NameSource, name_source_release)
