#include "symbols/jit_code.h"

#include <ctype.h>

#include "base/cursor.h"

enum { DUMP_MAGIC = 0x4A695444, DUMP_HEADER_SIZE = 40, DUMP_USES_CPU_COUNTER = 1 };
// V8 signs the header's padding, and gives each line's address as it will be in the ELF file that
// `perf inject` makes, after that file's header.
constexpr uint32_t V8_PADDING = 0xdeadbeef;
enum { V8_LINE_SHIFT = 64 };
enum { RECORD_LOAD, RECORD_MOVE, RECORD_LINES, RECORD_HEADER_SIZE = 16 };

void jit_code_deinit(JitCode *code) {
    code_history_deinit(&code->history);
    VECTOR_FREE(&code->lines);
    strings_deinit(&code->texts);
    map_deinit(&code->by_index);
}

// A number and the blanks after it. The end of the line stops both.
static bool take_hex(const char **text, uint64_t *value) {
    if (!isxdigit((unsigned char)**text))
        return false;
    char *end;
    *value = strtoull(*text, &end, 16);
    *text = end + strspn(end, " \t");
    return *text > end;
}

static void read_map_line(JitCode *code, const char *text, const char *end) {
    uint64_t start;
    uint64_t size;
    text += strspn(text, " \t");
    if (!take_hex(&text, &start) || !take_hex(&text, &size))
        return;
    while (end > text && isspace((unsigned char)end[-1]))
        end--;
    uint32_t name = strings_intern_text(&code->texts, text, strnlen(text, (size_t)(end - text)));
    if (name)
        code_history_add(&code->history, (GeneratedCode){strings_text(&code->texts, name), start},
                         size);
}

size_t jit_code_read_map(JitCode *code, Bytes bytes) {
    const char *text = (const char *)bytes.data;
    size_t used = 0;
    for (size_t end = 0; end < bytes.size; end++) {
        if (text[end] == '\n' || text[end] == '\r') {
            read_map_line(code, text + used, text + end);
            used = end + 1;
        }
    }
    return used;
}

static int compare_lines(const void *a, const void *b) {
    return COMPARE(((const JitLine *)a)->offset, ((const JitLine *)b)->offset);
}

static void read_lines(JitCode *code, Cursor *record) {
    uint64_t address = cursor_u64(record);
    size_t first = code->lines.count;
    const char *file = nullptr;
    for (uint64_t left = cursor_u64(record); left; left--) {
        uint64_t offset = cursor_u64(record) - address - code->line_shift;
        uint32_t line = cursor_u32(record);
        cursor_skip(record, 4); // the column
        const char *name = cursor_string(record);
        if (record->failed)
            break;
        if (strcmp(name, "\xff") != 0)
            file = strings_keep(&code->texts, name);
        VECTOR_PUSH(&code->lines, (JitLine){offset, file, line});
    }
    size_t count = code->lines.count - first;
    if (count)
        qsort(code->lines.items + first, count, sizeof(JitLine), compare_lines);
    code->coming_lines = (typeof(code->coming_lines)){address, first, count};
}

static void read_load(JitCode *code, Cursor *record, uint64_t time) {
    cursor_skip(record, 16); // pid, tid and mapping
    GeneratedCode piece = {.start = cursor_u64(record), .time = time};
    uint64_t size = cursor_u64(record);
    uint64_t index = cursor_u64(record);
    piece.name = strings_keep(&code->texts, cursor_string(record));
    if (record->failed || !piece.name || !*piece.name)
        return;
    if (code->coming_lines.address == piece.start) {
        piece.first_line = code->coming_lines.first;
        piece.line_count = code->coming_lines.count;
        code->coming_lines.count = 0;
    }
    code_history_add(&code->history, piece, size);
    *map_at(&code->by_index, index) = code->history.pieces.count;
}

static void read_move(JitCode *code, Cursor *record, uint64_t time) {
    cursor_skip(record, 24); // pid, tid, mapping and old address
    uint64_t start = cursor_u64(record);
    uint64_t size = cursor_u64(record);
    uint64_t loaded = map_get(&code->by_index, cursor_u64(record));
    if (record->failed || !loaded)
        return;
    GeneratedCode piece = code->history.pieces.items[loaded - 1];
    piece.start = start;
    piece.time = time;
    code_history_add(&code->history, piece, size);
}

static size_t read_header(JitCode *code, Bytes bytes) {
    Cursor cursor = cursor_over(bytes);
    uint32_t magic = cursor_u32(&cursor);
    cursor.swapped = code->swapped = magic == __builtin_bswap32(DUMP_MAGIC);
    cursor_skip(&cursor, 4); // the version
    uint32_t size = cursor_u32(&cursor);
    cursor_skip(&cursor, 4); // the machine
    code->line_shift = cursor_u32(&cursor) == V8_PADDING ? V8_LINE_SHIFT : 0;
    cursor_skip(&cursor, 12); // the pid and the time
    code->untimed = cursor_u64(&cursor) & DUMP_USES_CPU_COUNTER;
    if (cursor.failed)
        return 0;
    code->damaged = (magic != DUMP_MAGIC && !code->swapped) || size < DUMP_HEADER_SIZE;
    code->has_header = !code->damaged && size <= bytes.size;
    return code->has_header ? size : 0;
}

size_t jit_code_read_dump(JitCode *code, Bytes bytes) {
    size_t used = code->has_header ? 0 : read_header(code, bytes);
    Cursor cursor = cursor_over(bytes);
    cursor.swapped = code->swapped;
    cursor_skip(&cursor, used);
    while (code->has_header && !code->damaged && cursor_left(&cursor) >= RECORD_HEADER_SIZE) {
        uint32_t kind = cursor_u32(&cursor);
        uint32_t size = cursor_u32(&cursor);
        uint64_t time = cursor_u64(&cursor);
        code->damaged = size < RECORD_HEADER_SIZE;
        Cursor record = cursor_split(&cursor, (uint64_t)size - RECORD_HEADER_SIZE);
        if (record.failed)
            break;
        if (kind == RECORD_LOAD)
            read_load(code, &record, time);
        else if (kind == RECORD_MOVE)
            read_move(code, &record, time);
        else if (kind == RECORD_LINES)
            read_lines(code, &record);
        used += size;
    }
    return used;
}

bool jit_code_find(JitCode *code, NameQuery query, NamedCall *call, bool *contested) {
    if (code->untimed)
        query.time = 0;
    const GeneratedCode *piece = code_history_find(&code->history, query, contested);
    // Code may run just before it is announced, and a perf.data may have been timed by another
    // clock. Where only one function ever lay at the address, neither matters.
    if (!piece && query.time) {
        bool several = false;
        piece = code_history_find(&code->history, (NameQuery){query.address}, &several);
        piece = several ? nullptr : piece;
    }
    if (!piece)
        return false;
    *call = (NamedCall){piece->name, .start = piece->start};
    if (piece->line_count) {
        const JitLine *lines = code->lines.items + piece->first_line;
        size_t before =
            COUNT_AT_MOST(lines, piece->line_count, offset, query.address - piece->start);
        if (before) {
            call->file = lines[before - 1].file;
            call->line = lines[before - 1].line;
        }
    }
    return true;
}
