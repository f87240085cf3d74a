#include "symbols/symbolize.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/text.h"

constexpr size_t BATCH_BYTES = 256 * KIB;
constexpr uint64_t NO_ADDRESS = UINT64_MAX;

typedef VECTOR(NameQuery) Queries;

typedef struct {
    Buffer text;
    size_t *starts; // of each query's answer, which a NUL ends
} Answers;

static uint64_t parse_address(const char *text) {
    text = text_skip_byte_order_mark(text);
    text += strspn(text, " \t");
    char *end;
    uint64_t address = strtoull(text, &end, 16);
    return isxdigit((unsigned char)*text) && !end[strspn(end, " \t")] ? address : NO_ADDRESS;
}

static void add_answer(void *context, size_t query, const NamedCall *chain, size_t depth) {
    Answers *answers = context;
    Buffer *text = &answers->text;
    answers->starts[query] = text->count;
    for (const NamedCall *call = chain; call < chain + depth; call++) {
        text_append_clean(text, call->name ?: "??", "");
        buffer_u8(text, '\n');
        text_append_clean(text, call->file ?: "??", "");
        // addr2line repeats the address's discriminator on each line of its chain.
        char line[48];
        snprintf(line, sizeof line,
                 chain->discriminator ? ":%" PRIu32 " (discriminator %" PRIu32 ")\n"
                                      : ":%" PRIu32 "\n",
                 call->line, chain->discriminator);
        buffer_text(text, call->line || (!call->name && !call->file) ? line : ":?\n");
    }
    buffer_u8(text, 0);
}

static Error *answer(const Symbolizer *symbolizer, const Queries *queries) {
    SCOPED_FREE size_t *starts = NEW_ARRAY(size_t, queries->count + 1);
    Answers answers = {.starts = starts};
    symbolizer->names->ops->resolve(symbolizer->names, queries->items, queries->count, add_answer,
                                    &answers);
    for (size_t index = 0; index < queries->count; index++) {
        uint64_t address = queries->items[index].address;
        if (symbolizer->print_addresses)
            fprintf(symbolizer->out, "0x%016" PRIx64 "\n", address == NO_ADDRESS ? 0 : address);
        fputs((const char *)answers.text.items + starts[index], symbolizer->out);
    }
    VECTOR_FREE(&answers.text);
    return fflush(symbolizer->out) == 0 ? nullptr : error_system(errno, "cannot write the names");
}

Error *symbolize_check_words(char **words) {
    for (; *words; words++) {
        if (parse_address(*words) == NO_ADDRESS)
            return error_new("\"%s\" is not a hex address such as 0x1139", *words);
    }
    return nullptr;
}

Error *symbolize_words(const Symbolizer *symbolizer, char **words) {
    SCOPED_VECTOR Queries queries = {};
    for (; *words; words++)
        VECTOR_PUSH(&queries, (NameQuery){parse_address(*words)});
    return answer(symbolizer, &queries);
}

// Takes the whole lines out of the input. They end in LF, CR or both; `*after_cr` is for a pair
// that two reads split.
static void take_lines(Buffer *input, bool *after_cr, Queries *queries) {
    uint8_t *line = input->items;
    uint8_t *end = line + input->count;
    for (uint8_t *at = line; at < end; at++) {
        bool ends_pair = *after_cr && *at == '\n';
        *after_cr = *at == '\r';
        if (*at != '\n' && *at != '\r')
            continue;
        *at = 0;
        if (!ends_pair)
            VECTOR_PUSH(queries, (NameQuery){parse_address((const char *)line)});
        line = at + 1;
    }
    input->count = (size_t)(end - line);
    memmove(input->items, line, input->count);
}

Error *symbolize_stream(const Symbolizer *symbolizer, int fd) {
    SCOPED_VECTOR Buffer input = {};
    SCOPED_VECTOR Queries queries = {};
    bool after_cr = false;
    for (ssize_t got = 1; got; queries.count = 0) {
        if (input.count > BATCH_BYTES)
            return error_new("the input has a line of over %zu bytes; give one address a line",
                             BATCH_BYTES);
        VECTOR_RESERVE(&input, BATCH_BYTES);
        got = TEMP_FAILURE_RETRY(read(fd, input.items + input.count, BATCH_BYTES));
        if (got < 0)
            return error_system(errno, "cannot read the addresses");
        input.count += (size_t)got;
        if (!got && input.count)
            buffer_u8(&input, '\n');
        take_lines(&input, &after_cr, &queries);
        TRY(answer(symbolizer, &queries));
    }
    return nullptr;
}
