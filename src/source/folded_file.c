#include "source/folded_file.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/cursor.h"
#include "base/text.h"
#include "format/mark.h"

constexpr size_t LINE_LIMIT = 64 * MIB;
constexpr size_t SURVEY_SIZE = 4 * MIB;
#define KERNEL_SUFFIX "_[k]"

typedef enum { LINE_STACK, LINE_IGNORED, LINE_BAD } LineKind;

// What a line's fields up to `length` stand for.
typedef struct {
    size_t length;
    Sample sample;
} Prefix;

typedef struct {
    Profile *profile;
    bool has_processes;
    uint32_t kernel;
    Strings fields;
    U32Vector frame_of_field, thread_of_field;
    // Lines tend to be sorted, so most of each is known from the one before.
    Buffer previous;
    VECTOR(Prefix) prefixes;
    Buffer name, scratch;
} Reader;

static void reader_deinit(Reader *reader) {
    strings_deinit(&reader->fields);
    VECTOR_FREE(&reader->frame_of_field);
    VECTOR_FREE(&reader->thread_of_field);
    VECTOR_FREE(&reader->previous);
    VECTOR_FREE(&reader->prefixes);
    VECTOR_FREE(&reader->name);
    VECTOR_FREE(&reader->scratch);
}

static Bytes take_until(Cursor *cursor, char separator) {
    const uint8_t *found = memchr(cursor->at, separator, cursor_left(cursor));
    Bytes part = cursor_bytes(cursor, (size_t)((found ? found : cursor->end) - cursor->at));
    cursor_skip(cursor, found != nullptr);
    return part;
}

// With its end, which is LF, CRLF or CR.
static Bytes take_line(Cursor *cursor) {
    const uint8_t *end = cursor->at;
    while (end < cursor->end && *end != '\n' && *end != '\r')
        end++;
    end += end < cursor->end && *end == '\r';
    end += end < cursor->end && *end == '\n';
    return cursor_bytes(cursor, (size_t)(end - cursor->at));
}

static bool equals(Bytes field, const char *text) {
    return field.size == strlen(text) && memcmp(field.data, text, field.size) == 0;
}

static bool contains(Bytes field, const char *text) {
    return memmem(field.data, field.size, text, strlen(text)) != nullptr;
}

static Bytes trim(Bytes text) {
    // Files that were joined have byte-order marks further in.
    if (text.size >= 3 && memcmp(text.data, BYTE_ORDER_MARK, 3) == 0)
        text = bytes_slice(text, 3, text.size - 3);
    while (text.size && isspace(text.data[text.size - 1]))
        text.size--;
    while (text.size && isspace(text.data[0]))
        text = bytes_slice(text, 1, text.size - 1);
    return text;
}

// Digits, which may be followed by ".0".
static bool parse_count(Bytes text, uint64_t *count) {
    Cursor cursor = cursor_over(text);
    Bytes digits = take_until(&cursor, '.');
    *count = 0;
    for (size_t index = 0; index < digits.size; index++) {
        if (!isdigit(digits.data[index]) || *count > TOTAL_WEIGHT_LIMIT / 10)
            return false;
        *count = *count * 10 + (digits.data[index] - '0');
    }
    while (cursor_left(&cursor)) {
        if (cursor_u8(&cursor) != '0')
            return false;
    }
    return digits.size > 0;
}

static LineKind parse_line(Bytes raw, Bytes *stack, uint64_t *count) {
    Bytes line = trim(raw);
    if (!line.size || (line.data[0] == '#' && !contains(line, ";")))
        return LINE_IGNORED;
    size_t split = line.size;
    while (split && !isblank(line.data[split - 1]))
        split--;
    *stack = trim(bytes_slice(line, 0, split));
    bool separated = split || isblank(raw.data[0]);
    return separated && parse_count(bytes_slice(line, split, line.size - split), count) &&
                   !memchr(stack->data, 0, stack->size)
               ? LINE_STACK
               : LINE_BAD;
}

bool folded_file_recognize(Bytes start) {
    if (!start.size || memchr(start.data, 0, start.size))
        return false;
    if (!contains(start, "\n") && !contains(start, "\r") && start.size >= 256)
        return contains(start, ";");
    size_t counts[LINE_BAD + 1] = {};
    for (Cursor lines = cursor_over(start); cursor_left(&lines);) {
        Bytes stack;
        uint64_t count;
        counts[parse_line(take_line(&lines), &stack, &count)]++;
        if (counts[LINE_STACK] && counts[LINE_STACK] >= counts[LINE_BAD])
            return true;
    }
    return false;
}

static StackEnd end_marked_in(Bytes field) {
    return equals(field, mark_name(MARK_TRUNCATED)) ? END_TRUNCATED
           : equals(field, mark_name(MARK_BROKEN))  ? END_BROKEN
                                                    : END_COMPLETE;
}

static bool is_among(Bytes field, const char *const *names) {
    while (*names && !equals(field, *names))
        names++;
    return *names != nullptr;
}

// Whether `second` is how stacks begin, so that `first` cannot be its caller.
static bool shows_process(Bytes first, Bytes second) {
    static const char *const roots[] = {"_start",   "clone",          "clone3",
                                        "__clone",  "__clone3",       "__GI___clone3",
                                        "_dlstart", "runtime.goexit", "runtime.goexit.abi0",
                                        nullptr};
    static const char *const near_roots[] = {
        "main",      "start_thread", "__libc_start_main", "__libc_start_call_main", "start",
        "[unknown]", "thread_start", "runtime.main",      "libc_start_main_stage2", nullptr};
    if (is_among(second, roots) || end_marked_in(second) != END_COMPLETE)
        return true;
    bool is_function = is_among(first, roots) || is_among(first, near_roots) ||
                       end_marked_in(first) != END_COMPLETE || contains(first, "+0x") ||
                       contains(first, KERNEL_SUFFIX) || contains(first, "__libc_start");
    return !is_function && (is_among(second, near_roots) || contains(second, "+0x") ||
                            contains(second, KERNEL_SUFFIX));
}

static bool begins_with_processes(Bytes text) {
    for (Cursor lines = cursor_over(text); cursor_left(&lines);) {
        Bytes stack;
        uint64_t count;
        if (parse_line(take_line(&lines), &stack, &count) != LINE_STACK)
            continue;
        Cursor fields = cursor_over(stack);
        Bytes first = take_until(&fields, ';');
        if (shows_process(first, take_until(&fields, ';')))
            return true;
    }
    return false;
}

// Undoes the export's \xNN, but only where exporting the result gives `field` again.
static char *unescape(Reader *reader, const char *field) {
    reader->name.count = reader->scratch.count = 0;
    for (const uint8_t *at = (const uint8_t *)field; *at;) {
        bool escape = at[0] == '\\' && at[1] == 'x' && isxdigit(at[2]) && isxdigit(at[3]);
        buffer_u8(&reader->name, escape ? strtoul((char[]){at[2], at[3], 0}, nullptr, 16) : *at);
        at += escape ? 4 : 1;
    }
    text_append_clean(&reader->scratch, buffer_as_string(&reader->name), ";");
    if (strcmp(buffer_as_string(&reader->scratch), field) != 0) {
        reader->name.count = 0;
        buffer_text(&reader->name, field);
    }
    return buffer_as_string(&reader->name);
}

static uint32_t add_thread(Reader *reader, char *name) {
    uint32_t process = profile_add_process(reader->profile, (Process){.name = name});
    return profile_add_thread(reader->profile, (Thread){.process = process, .name = name});
}

static uint32_t add_frame(Reader *reader, char *name) {
    Profile *profile = reader->profile;
    uint32_t module = 0;
    if (text_ends_with(name, KERNEL_SUFFIX) && strlen(name) > strlen(KERNEL_SUFFIX)) {
        name[strlen(name) - strlen(KERNEL_SUFFIX)] = 0;
        module = reader->kernel =
            profile_intern_module(profile, (Module){.path = "[kernel]", .kind = MODULE_KERNEL});
    }
    Function function = {.name = strings_intern(&profile->names.text, name), .module = module};
    Call call = {.function = names_intern_function(&profile->names, function)};
    uint32_t frame = profile_intern_frame(
        profile, (Frame){.module = module, .variant = VARIANT_FIRST_FREE + call.function});
    names_set_frame(&profile->names, frame, &call, 1);
    return frame;
}

static uint32_t row_of(Reader *reader, Bytes field, U32Vector *rows,
                       uint32_t (*add)(Reader *, char *)) {
    uint32_t id = strings_intern_text(&reader->fields, (const char *)field.data, field.size);
    VECTOR_EXTEND_TO(rows, (size_t)id + 1);
    if (!rows->items[id])
        rows->items[id] = add(reader, unescape(reader, strings_text(&reader->fields, id)));
    return rows->items[id];
}

static void add_field(Reader *reader, Bytes field, Sample *sample) {
    if (!sample->thread) {
        Bytes process = {field.data, reader->has_processes ? field.size : 0};
        sample->thread = row_of(reader, process, &reader->thread_of_field, add_thread);
        if (reader->has_processes)
            return;
    }
    bool is_root = !sample->stack && sample->end == END_COMPLETE;
    if (is_root && end_marked_in(field) != END_COMPLETE) {
        sample->end = end_marked_in(field);
    } else if (field.size) {
        uint32_t frame = row_of(reader, field, &reader->frame_of_field, add_frame);
        sample->stack = profile_intern_stack(reader->profile, sample->stack, frame);
        if (is_root && reader->kernel && reader->profile->frames.items[frame].module)
            sample->end = END_KERNEL_ONLY;
    }
}

static void add_stack(Reader *reader, Bytes stack, uint64_t count) {
    size_t kept = 0;
    size_t shared = 0;
    for (; kept < reader->prefixes.count; shared = reader->prefixes.items[kept++].length) {
        size_t length = reader->prefixes.items[kept].length;
        if (length > stack.size ||
            memcmp(stack.data + shared, reader->previous.items + shared, length - shared) != 0)
            break;
    }
    reader->prefixes.count = kept;
    reader->previous.count = shared;
    buffer_append(&reader->previous, stack.data + shared, stack.size - shared);

    Sample sample = kept ? VECTOR_LAST(&reader->prefixes).sample : (Sample){.cpu = CPU_UNKNOWN};
    Cursor fields = cursor_over(stack);
    cursor_skip(&fields, shared);
    while (cursor_left(&fields) || !sample.thread) {
        add_field(reader, take_until(&fields, ';'), &sample);
        if (cursor_left(&fields))
            VECTOR_PUSH(&reader->prefixes, (Prefix){cursor_offset(&fields), sample});
    }
    sample.weight = count;
    profile_add_sample(reader->profile, sample);
}

// Empty at the end, and over LINE_LIMIT if there is no end to it.
static Bytes peek_line(Input *input) {
    for (size_t size = 16 * KIB;; size *= 2) {
        Bytes text = input_peek(input, size);
        Cursor cursor = cursor_over(text);
        Bytes line = take_line(&cursor);
        if (cursor_left(&cursor) || text.size < size || size > LINE_LIMIT)
            return line;
    }
}

Error *folded_file_read(Input *input, [[maybe_unused]] const char *event, Profile *profile) {
    SCOPED(reader_deinit) Reader reader = {profile};
    reader.has_processes = begins_with_processes(input_peek(input, SURVEY_SIZE));
    profile_describe(
        profile, &(Recording){.source = "folded", .event = BARE_COUNTS_EVENT, .unit = UNIT_EVENTS});
    Bytes line;
    for (size_t number = 1; (line = peek_line(input)).size; number++) {
        Bytes stack;
        uint64_t count;
        if (line.size > LINE_LIMIT)
            return error_new("line %zu is over the limit of %zu MiB", number, LINE_LIMIT / MIB);
        LineKind kind = parse_line(line, &stack, &count);
        if (kind == LINE_BAD && !iscntrl(line.data[line.size - 1]) && profile->samples.count) {
            SCOPED_FREE char *note = memory_printf(
                "the input is cut short: line %zu, at byte %" PRIu64 ", has no count or end",
                number, input->offset);
            profile_add_note(profile, note, 1);
        } else if (kind == LINE_BAD) {
            Bytes text = trim(line);
            int shown = (int)MIN(text.size, 40);
            return error_new("line %zu ends in \"%.*s\"; folded text needs a space and a whole "
                             "number after each stack, as in \"main;work 12\"",
                             number, shown, text.data + text.size - shown);
        } else if (kind == LINE_STACK && count) {
            if (count > TOTAL_WEIGHT_LIMIT - profile_total_weight(profile))
                return error_new("the counts up to line %zu add up to more than 2^62", number);
            add_stack(&reader, stack, count);
        }
        input_skip(input, line.size);
        input_release(input, input->offset);
    }
    return input->failure ? error_system(input->failure, "cannot read %s", input->name) : nullptr;
}
