#include "symbols/dwarf/lines.h"

#include "base/buffer.h"
#include "symbols/dwarf/line_program.h"

// Rows are not kept. A look-up runs the program again from the nearest bookmark.
enum { ROWS_PER_BOOKMARK = 32, MAX_PATH = 4096 };

typedef struct {
    LineRow row;
    const uint8_t *next; // in the program
} Bookmark;

typedef struct {
    Value name;
    uint64_t folder;
    const char *path; // once it is put together
} SourceFile;

typedef VECTOR(SourceFile) SourceFiles;

typedef struct {
    const Unit *unit;
    SourceFile *folders, *files;
    size_t folder_count, file_count;
    LineRules rules;
    Cursor program;
    bool is_indexed;
    const Bookmark *bookmarks;
    RangeIndex ranges; // of the rows from each bookmark to the next
} LineTable;

// Up to DWARF 4, number 0 is not listed.
static void read_old_list(Cursor *header, bool of_files, SourceFiles *list) {
    VECTOR_PUSH(list, (SourceFile){});
    for (const char *name; *(name = cursor_string(header));) {
        VECTOR_PUSH(list, (SourceFile){{(uintptr_t)name, DW_FORM_string},
                                       of_files ? cursor_uleb(header) : 0});
        for (int ignored = 0; of_files && ignored < 2; ignored++)
            cursor_uleb(header);
    }
}

static void read_list(Cursor *header, Encoding encoding, SourceFiles *list) {
    struct {
        uint64_t content, form;
    } columns[UINT8_MAX];
    size_t column_count = cursor_u8(header);
    for (size_t column = 0; column < column_count; column++) {
        columns[column].content = cursor_uleb(header);
        columns[column].form = cursor_uleb(header);
    }
    for (uint64_t left = cursor_uleb(header); left; left--) {
        const uint8_t *start = header->at;
        SourceFile file = {};
        for (size_t column = 0; column < column_count; column++) {
            Value value = form_read(encoding, (uint32_t)columns[column].form, header);
            if (columns[column].content == DW_LNCT_path)
                file.name = value;
            else if (columns[column].content == DW_LNCT_directory_index)
                file.folder = value.number;
        }
        if (header->failed || header->at == start)
            return;
        VECTOR_PUSH(list, file);
    }
}

static void read_paths(LineTable *table, Cursor *header, Encoding encoding) {
    SCOPED_VECTOR SourceFiles folders = {};
    SCOPED_VECTOR SourceFiles files = {};
    if (encoding.version >= 5) {
        read_list(header, encoding, &folders);
        read_list(header, encoding, &files);
    } else {
        read_old_list(header, false, &folders);
        read_old_list(header, true, &files);
        folders.items[0].name = entry_value(&table->unit->root, AT_COMP_DIR);
    }
    Arena *arena = &table->unit->file->context->arena;
    table->folders = ARENA_COPY_VECTOR(arena, &folders);
    table->folder_count = folders.count;
    table->files = ARENA_COPY_VECTOR(arena, &files);
    table->file_count = files.count;
}

static void read_header(LineTable *table, uint64_t offset) {
    DwarfFile *file = table->unit->file;
    Encoding encoding = table->unit->encoding;
    Cursor cursor = dwarf_contribution(file, DEBUG_LINE, offset, &encoding.offset_size);
    bool affordable = dwarf_spend(file, cursor_left(&cursor));
    encoding.version = cursor_u16(&cursor);
    cursor_skip(&cursor, encoding.version >= 5 ? 2 : 0); // sizes of addresses and segments
    Cursor header = cursor_split(&cursor, cursor_word(&cursor, encoding.offset_size));
    LineRules *rules = &table->rules;
    rules->instruction_size = cursor_u8(&header);
    cursor_skip(&header, encoding.version >= 4 ? 2 : 1); // for VLIW, and for breakpoints
    rules->line_base = (int8_t)cursor_u8(&header);
    rules->line_range = cursor_u8(&header);
    rules->opcode_base = cursor_u8(&header);
    rules->operand_counts = cursor_bytes(&header, (uint64_t)rules->opcode_base - 1).data;
    if (!affordable || header.failed || !rules->line_range || encoding.version < 2 ||
        encoding.version > 5) {
        dwarf_note_damage(file);
        return;
    }
    read_paths(table, &header, encoding);
    table->program = cursor;
}

static LineTable *table_of(const Unit *unit) {
    unit = unit->skeleton;
    Value offset = entry_value(&unit->root, AT_STMT_LIST);
    if (!offset.form)
        return nullptr;
    LineTable *table = map_get_pointer(&unit->file->line_tables, offset.number);
    if (!table) {
        table = arena_allocate(&unit->file->context->arena, sizeof *table);
        *table = (LineTable){unit, .program = cursor_over((Bytes){})};
        read_header(table, offset.number);
        map_put_pointer(&unit->file->line_tables, offset.number, table);
    }
    // dwz's partial units share a table with a whole unit, and may lack its folder.
    if (table->folder_count && !table->folders[0].name.form)
        table->folders[0].name = entry_value(&unit->root, AT_COMP_DIR);
    return table;
}

// Drops "." steps. In a relative path, as reproducible builds record them, it also resolves "..",
// so that a header has one name in all units; in an absolute one, symbolic links forbid that.
static void append_path(Buffer *path, const char *more) {
    if (!more || strnlen(more, MAX_PATH) == MAX_PATH)
        return;
    if (*more == '/') {
        path->count = 0;
        buffer_u8(path, '/');
    }
    for (size_t length; *more; more += length + (more[length] == '/')) {
        length = strcspn(more, "/");
        const char *text = buffer_as_string(path);
        const char *slash = strrchr(text, '/');
        const char *last = slash ? slash + 1 : text;
        if (!length || (length == 1 && *more == '.' && path->count))
            continue;
        if (length == 2 && memcmp(more, "..", 2) == 0 && *text != '/' && *last && *last != '.') {
            path->count = slash ? (size_t)(slash - text) : 0;
            continue;
        }
        buffer_text(path, *last ? "/" : "");
        buffer_append(path, more, length);
    }
}

static const char *path_of(LineTable *table, uint64_t number) {
    if (!table || number >= table->file_count)
        return nullptr;
    SourceFile *file = &table->files[number];
    const char *name = file->path ? nullptr : unit_string(table->unit, file->name);
    if (name) {
        SCOPED_VECTOR Buffer path = {};
        if (table->folder_count)
            append_path(&path, unit_string(table->unit, table->folders[0].name));
        if (file->folder && file->folder < table->folder_count)
            append_path(&path, unit_string(table->unit, table->folders[file->folder].name));
        append_path(&path, name);
        file->path = arena_copy_string(&table->unit->file->context->arena, buffer_as_string(&path));
    }
    return file->path;
}

const char *lines_file(Unit *unit, uint64_t number) {
    return path_of(table_of(unit), number);
}

static void build_index(LineTable *table) {
    DwarfContext *context = table->unit->file->context;
    SCOPED_VECTOR VECTOR(Bookmark) bookmarks = {};
    SCOPED_VECTOR RangeIndex ranges = {};
    const LineRules rules = table->rules;
    Cursor program = table->program;
    LineRow row = FIRST_LINE_ROW;
    size_t rows = 0; // of this sequence
    bool is_live = false;
    for (LineStep step; (step = line_program_step(&rules, &program, &row));) {
        if (!rows)
            is_live = dwarf_is_live(context, row.address);
        if (is_live && (step == LINE_SEQUENCE_END || rows % ROWS_PER_BOOKMARK == 0)) {
            if (rows)
                range_index_add(&ranges, VECTOR_LAST(&bookmarks).row.address, row.address,
                                bookmarks.count - 1);
            if (step != LINE_SEQUENCE_END)
                VECTOR_PUSH(&bookmarks, (Bookmark){row, program.at});
        }
        rows++;
        if (step == LINE_SEQUENCE_END) {
            row = FIRST_LINE_ROW;
            rows = 0;
        }
    }
    table->bookmarks = ARENA_COPY_VECTOR(&context->arena, &bookmarks);
    table->ranges = dwarf_keep_ranges(context, &ranges);
    table->is_indexed = true;
}

void lines_find(Unit *unit, uint64_t address, NamedCall *call) {
    LineTable *table = table_of(unit);
    if (table && !table->is_indexed)
        build_index(table);
    const Range *range = table ? range_index_find(&table->ranges, address) : nullptr;
    if (!range)
        return;
    const Bookmark *bookmark = &table->bookmarks[range->value];
    Cursor program = table->program;
    program.at = bookmark->next;
    LineRow found = bookmark->row;
    for (LineRow row = found;
         line_program_step(&table->rules, &program, &row) == LINE_ROW && row.address <= address;)
        found = row;
    call->file = path_of(table, found.file);
    call->line = found.line;
    call->discriminator = found.discriminator;
}
