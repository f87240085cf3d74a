// The half of a profile that names its frames. It shares no memory with the other half, so one
// thread can add names while another adds samples.
#pragma once

#include "base/string_table.h"

// Inlined and out-of-line copies of a function are one row. Text fields are ids in Names.text.
typedef struct {
    uint32_t name;         // demangled; never empty
    uint32_t linkage_name; // 0 if it is the same
    uint32_t module;
    uint32_t file, line; // where it is declared, or 0
    bool nameless;       // `name` is "file+0xSTART"
} Function;

// A place in a function.
typedef struct {
    uint32_t function;
    uint32_t file, line;
} Call;

enum { MAX_INLINE_DEPTH = 1024 };

typedef struct {
    uint32_t first, count;
} CallRange;

// From this microsecond on, other code lay at the frame's address. See profile/turns.h.
typedef struct {
    uint64_t since;
    uint32_t frame;
    Call call;
} Turn;

typedef struct {
    Strings text;
    VECTOR(Function) functions; // row 0 means none
    VECTOR(Call) calls;
    VECTOR(CallRange) of_frame; // by frame; may be shorter than the frames until names are complete
    U32Vector origin_of_module; // where a module's names came from, or why there are none
    VECTOR(Turn) turns;         // none in a finished profile
    U32Vector first_function_of_text;
    Map later_functions;
    size_t functions_indexed;
} Names;

void names_init(Names *names);
void names_deinit(Names *names);

// Functions are the same if their name, module and file are.
uint32_t names_intern_function(Names *names, Function function);
// The function "file+0xSTART".
uint32_t names_intern_nameless(Names *names, uint32_t module, const char *path, uint64_t start);
// Replaces the frame's calls, which run from the innermost inlined function to the real one.
void names_set_frame(Names *names, uint32_t frame, const Call *calls, size_t count);
void names_set_origin(Names *names, uint32_t module, const char *origin);

static inline const char *names_text(const Names *names, uint32_t id) {
    return strings_text(&names->text, id);
}

static inline const char *names_function(const Names *names, uint32_t function) {
    return names_text(names, names->functions.items[function].name);
}

static inline const char *names_origin(const Names *names, uint32_t module) {
    const U32Vector *origins = &names->origin_of_module;
    return names_text(names, module < origins->count ? origins->items[module] : 0);
}
