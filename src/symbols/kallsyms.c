#include "symbols/kallsyms.h"

#include "base/text.h"

enum { PAGE = 4096 };

KernelPart kernel_part_of(const char *owner) {
    if (*owner != '[')
        return KERNEL_CORE;
    return text_starts_with(owner, "[bpf]") || text_starts_with(owner, "[__builtin__")
               ? KERNEL_BPF
               : KERNEL_MODULE;
}

static const char *name_of(const Kallsyms *symbols, const Range *range) {
    return (const char *)symbols->text.items + range->value;
}

// Parsing leaves a NUL after the name. Then comes "[module]", or the next line.
static const char *owner_of(const char *name) {
    const char *after = name + strlen(name) + 1;
    return *after == '[' ? after : "";
}

static bool is_function(const char *name) {
    char type = (char)(name[-2] | 0x20);
    return (type == 't' || type == 'w') && strcmp(name, "_etext") != 0 &&
           strcmp(name, "_einittext") != 0;
}

// "ADDRESS TYPE NAME", and perhaps a tab and "[MODULE]". Returns the next line.
static char *parse_line(Kallsyms *symbols, char *line) {
    uint64_t address = 0;
    for (; (*line >= '0' && *line <= '9') || (*line >= 'a' && *line <= 'f'); line++)
        address = address << 4 | (uint64_t)(*line <= '9' ? *line - '0' : *line - 'a' + 10);
    char *end = strchrnul(line, '\n');
    if (!*end)
        return end;
    *end = 0;
    if (address && end - line > 3 && line[0] == ' ' && line[2] == ' ') {
        *strchrnul(line + 3, '\t') = 0;
        range_index_add(&symbols->functions, address, address + 1,
                        (size_t)((uint8_t *)line + 3 - symbols->text.items));
    }
    return end + 1;
}

// The list has no sizes. A function ends at the next symbol, or with its page if it is the last of
// its owner; so code that has since been unloaded gets no neighbour's name.
static void set_ends(Kallsyms *symbols) {
    RangeIndex *all = &symbols->functions;
    const Range *next = nullptr;
    for (size_t index = all->count; index--;) {
        Range *range = &all->items[index];
        if (index + 1 < all->count && range[1].start > range->start)
            next = range + 1;
        const char *owner = owner_of(name_of(symbols, range));
        range->end = (range->start | (PAGE - 1)) + 1;
        if (next &&
            (next->start < range->end || (kernel_part_of(owner) != KERNEL_BPF &&
                                          strcmp(owner, owner_of(name_of(symbols, next))) == 0)))
            range->end = next->start;
    }
}

void kallsyms_parse(Kallsyms *symbols, Buffer *text) {
    kallsyms_deinit(symbols);
    symbols->text = *text;
    *text = (Buffer){};
    for (char *line = buffer_as_string(&symbols->text); *line;)
        line = parse_line(symbols, line);
    range_index_sort(&symbols->functions);
    set_ends(symbols);
    range_index_sort(&symbols->functions);
}

void kallsyms_deinit(Kallsyms *symbols) {
    VECTOR_FREE(&symbols->text);
    VECTOR_FREE(&symbols->functions);
}

bool kallsyms_find(const Kallsyms *symbols, uint64_t address, KernelSymbol *symbol) {
    // Of several names, the kernel lists the best first.
    const Range *first = nullptr;
    for (const Range *range = range_index_find(&symbols->functions, address); range;
         range = range_index_next(&symbols->functions, range, address))
        first = range;
    const char *name = first ? name_of(symbols, first) : nullptr;
    if (!name || !is_function(name))
        return false;
    *symbol = (KernelSymbol){name, first->start, kernel_part_of(owner_of(name))};
    return true;
}

uint64_t kallsyms_address_of(const Kallsyms *symbols, const char *name) {
    VECTOR_FOR_EACH(range, &symbols->functions) {
        if (strcmp(name_of(symbols, range), name) == 0)
            return range->start;
    }
    return 0;
}
