#include "report/function_name.h"

#include <ctype.h>

#include "base/text.h"

#define ANONYMOUS "(anonymous namespace)::"
#define HEX_DIGITS "0123456789abcdef"

enum { RUST_HASH_DIGITS = 16 };

static bool is_word(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

// The length of "operator<<", "operator()", "operator new" or such at `at`, or 0.
static size_t operator_length(const char *name, const char *at) {
    static const char *const symbols[] = {"()", "<=>", "<<=", ">>=", "->*", "<<", ">>",
                                          "<=", ">=",  "->",  "<",   ">",   " "};
    size_t length = strlen("operator");
    if (*at != 'o' || !text_starts_with(at, "operator") || (at > name && is_word(at[-1])))
        return 0;
    for (size_t index = 0; index < COUNT_OF(symbols); index++) {
        if (text_starts_with(at + length, symbols[index]))
            return length + strlen(symbols[index]);
    }
    size_t others = strspn(at + length, "+-*/%^&|~!=,[]");
    return others ? length + others : 0;
}

// Just after the bracket that closes the one at `at`, or null.
static const char *skip_brackets(const char *name, const char *at) {
    size_t round = 0, angle = 0;
    for (; *at; at++) {
        size_t symbol = operator_length(name, at);
        if (symbol)
            at += symbol - 1;
        else if (*at == '(' || *at == ')')
            round += *at == '(' ? 1 : -1;
        else if (!round && (*at == '<' || (*at == '>' && at[-1] != '-')))
            angle += *at == '<' ? 1 : -1;
        if (!round && !angle)
            return at + 1;
    }
    return nullptr;
}

static const char *skip_qualifiers(const char *at) {
    static const char *const qualifiers[] = {" const", " volatile", " &&", " &"};
    for (size_t index = 0; index < COUNT_OF(qualifiers); index++) {
        if (text_starts_with(at, qualifiers[index]))
            at += strlen(qualifiers[index]);
    }
    return at;
}

// A lambda's name holds the requires-clause of the function around it.
static const char *skip_clause(const char *name, const char *at) {
    if (!text_starts_with(at, " requires "))
        return at;
    const char *end = at;
    while (end && *end && !text_starts_with(end, "::{"))
        end = skip_brackets(name, end);
    return end && *end ? end : at;
}

void function_name_simplify(Buffer *out, const char *name, const char *arguments) {
    size_t start = out->count;
    size_t last_word = start;  // what comes before it is a return type, if a template follows
    size_t open = 0;           // brackets that are kept, as in <T as Trait>::f and {lambda()#1}
    bool after_name = false;   // a bracket here holds arguments
    bool in_operator = false;  // spaces belong to its name
    bool has_template = false; // only templates have their return type in their name
    for (const char *at = name; *at;) {
        size_t symbol = operator_length(name, at);
        const char *end = nullptr;
        if (symbol) {
            buffer_append(out, at, symbol);
            at += symbol;
            if (text_starts_with(at, " <"))
                buffer_append(out, at++, *arguments != 0);
            after_name = in_operator = true;
        } else if (*at == '(' && text_starts_with(at, ANONYMOUS)) {
            at += strlen(ANONYMOUS);
        } else if (*at == '[' && text_starts_with(at, "[abi:") && (end = strchr(at, ']'))) {
            at = end + 1;
        } else if ((*at == '<' || *at == '(') && after_name) {
            if (!(end = skip_brackets(name, at))) {
                buffer_text(out, at);
                return;
            }
            if (*at == '<') {
                buffer_text(out, arguments);
                has_template = true;
            } else if (has_template && !open) {
                memmove(out->items + start, out->items + last_word, out->count - last_word);
                out->count -= last_word - start;
                last_word = start;
            }
            at = *at == '(' ? skip_clause(name, skip_qualifiers(end)) : end;
        } else {
            open += *at == '<' || *at == '{';
            open -= open && (*at == '>' || *at == '}');
            buffer_u8(out, (uint8_t)*at);
            if (*at == ' ' && !open && !in_operator)
                last_word = out->count;
            after_name = is_word(*at) || (in_operator && strchr("]*&", *at));
            at++;
        }
    }
}

// The length of a compiler's suffix or a hash at `at`, or 0.
static size_t unstable_length(const char *at) {
    static const char *const suffixes[] = {".isra",       ".constprop", ".part",
                                           ".cold",       ".lto_priv",  ".llvm",
                                           ".localalias", ".__uniq",    ".specialized"};
    if (text_starts_with(at, " [clone ."))
        return strcspn(at, "]") + (strchr(at, ']') != nullptr);
    if (text_starts_with(at, "::h") && strspn(at + 3, HEX_DIGITS) == RUST_HASH_DIGITS &&
        !is_word(at[3 + RUST_HASH_DIGITS]))
        return 3 + RUST_HASH_DIGITS;
    size_t digits = *at == '[' ? strspn(at + 1, HEX_DIGITS) : 0;
    if (digits >= RUST_HASH_DIGITS / 2 && text_starts_with(at + 1 + digits, "]::"))
        return digits + 2;
    if (*at != '.')
        return 0;
    for (size_t index = 0; index < COUNT_OF(suffixes); index++) {
        size_t length = strlen(suffixes[index]);
        if (!text_starts_with(at, suffixes[index]) || is_word(at[length]))
            continue;
        while (at[length] == '.' && isdigit((unsigned char)at[length + 1]))
            length += 1 + strspn(at + length + 1, HEX_DIGITS "ABCDEF");
        return length;
    }
    return 0;
}

void function_name_stabilize(Buffer *out, const char *name) {
    for (const char *at = name; *at;) {
        size_t length = at > name ? unstable_length(at) : 0;
        if (length)
            at += length;
        else
            buffer_u8(out, (uint8_t)*at++);
    }
}
