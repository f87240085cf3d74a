#include "symbols/demangle.h"

#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/text.h"

// The demangler's stack grows with its input, and its output can grow exponentially.
constexpr size_t MAX_MANGLED = 8 * KIB;
constexpr size_t MAX_DEMANGLED = 64 * KIB;
constexpr size_t MAX_SCOPE_PRODUCT = 32 * KIB;
constexpr int MAX_CLAUSE_TRIES = 8;

#define REQUIRES " requires "

typedef struct {
    jmp_buf too_long;
    size_t length;
    char text[MAX_DEMANGLED];
} Sink;

typedef int Demangler(const char *, int, demangle_callbackref, void *);

static bool is_clone_mark(const char *text) {
    static const char *const marks[] = {"cold",     "part",       "isra",       "constprop",
                                        "lto_priv", "localalias", "llvm",       "__uniq",
                                        "__part",   "clone",      "specialized"};
    size_t length = strcspn(text, ".@");
    for (size_t index = 0; index < COUNT_OF(marks); index++) {
        if (strlen(marks[index]) == length && memcmp(text, marks[index], length) == 0)
            return true;
    }
    return false;
}

size_t symbol_stem_length(const char *symbol) {
    size_t length = *symbol ? 1 : 0;
    for (;; length++) {
        length += strcspn(symbol + length, ".@");
        // Rust's older mangling writes "::" as "..".
        if (symbol[length] != '.' ||
            (symbol[length - 1] != '.' && is_clone_mark(symbol + length + 1)))
            return length;
    }
}

bool symbol_is_mangled(const char *symbol) {
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

// It also takes stack for each pair of a template and a reference to a template's parameter.
static bool fits_the_stack(const char *symbol) {
    size_t templates = 0;
    size_t references = 0;
    const char *at = symbol;
    for (; *at; at++) {
        templates += *at == 'I';
        references += (*at == 'R' || *at == 'O') && (at[1] == 'T' || at[1] == 'S');
    }
    return (size_t)(at - symbol) <= MAX_MANGLED && templates * references <= MAX_SCOPE_PRODUCT;
}

static void append(const char *text, size_t length, void *context) {
    Sink *sink = context;
    if (length > sizeof sink->text - sink->length)
        longjmp(sink->too_long, 1);
    memcpy(sink->text + sink->length, text, length);
    sink->length += length;
}

static bool run(Demangler *demangler, const char *symbol, int options, Sink *sink) {
    sink->length = 0;
    if (setjmp(sink->too_long))
        return false;
    return demangler(symbol, options, append, sink);
}

// Without its own limit, the demangler would refuse every symbol of over 1 KiB.
static bool run_for_cxx(const char *symbol, Sink *sink) {
    return run(cplus_demangle_v3_callback, symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
               sink);
}

// A function's own requires-clause is left out, as libiberty reads few of them. It starts with a Q,
// and what comes before is a whole symbol.
static bool run_without_clause(const char *symbol, Sink *sink) {
    bool done = run_for_cxx(symbol, sink);
    if (done && !memmem(sink->text, sink->length, REQUIRES, strlen(REQUIRES)))
        return true;
    char start[MAX_MANGLED + 1];
    const char *clause = symbol;
    for (int tries = 0; tries < MAX_CLAUSE_TRIES && (clause = strchr(clause + 1, 'Q')); tries++) {
        *(char *)mempcpy(start, symbol, (size_t)(clause - symbol)) = '\0';
        if (run_for_cxx(start, sink))
            return true;
    }
    return done && run_for_cxx(symbol, sink);
}

const char *demangle(Arena *arena, const char *symbol) {
    size_t length = symbol_stem_length(symbol);
    const char *stem = symbol[length] ? arena_copy_text(arena, symbol, length) : symbol;
    if (!symbol_is_mangled(stem) || !fits_the_stack(stem))
        return stem;
    // Rust's older mangling is valid C++ too, so it goes first.
    Sink sink;
    bool may_be_rust = !text_starts_with(stem, "_Z") || strstr(stem, "17h"); // its hash
    bool done = (may_be_rust && run(rust_demangle_callback, stem, 0, &sink)) ||
                run_without_clause(stem, &sink);
    return done && sink.length ? arena_copy_text(arena, sink.text, sink.length) : stem;
}
