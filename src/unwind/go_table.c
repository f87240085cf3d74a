#include "unwind/go_table.h"

#include "base/cursor.h"

static Cursor cursor_at(Bytes bytes, uint64_t offset) {
    Cursor cursor = cursor_over(bytes);
    cursor_seek(&cursor, offset);
    return cursor;
}

// Of the two fields, address and record, that each function has in the search table.
static unsigned field_size(const GoTable *table) {
    return table->version == GO_1_16 ? table->word_size : 4;
}

bool go_table_parse(Bytes bytes, GoTable *table) {
    static const uint32_t magics[] = {
        [GO_1_16] = 0xfffffffa, [GO_1_18] = 0xfffffff0, [GO_1_20] = 0xfffffff1};
    Cursor header = cursor_over(bytes);
    uint32_t magic = cursor_u32(&header);
    *table = (GoTable){};
    while (table->version < COUNT_OF(magics) && magics[table->version] != magic)
        table->version++;
    if (table->version == COUNT_OF(magics) || cursor_u16(&header) != 0)
        return false;
    table->instruction_alignment = cursor_u8(&header);
    table->word_size = cursor_u8(&header);
    if ((table->instruction_alignment != 1 && table->instruction_alignment != 4) ||
        (table->word_size != 4 && table->word_size != 8))
        return false;
    table->function_count = cursor_word(&header, table->word_size);
    cursor_skip(&header, table->word_size); // the number of files
    if (table->version != GO_1_16)
        table->text_start = cursor_word(&header, table->word_size);

    Bytes *parts[] = {&table->names, &table->units, &table->files, &table->values,
                      &table->functions};
    for (size_t index = 0; index < COUNT_OF(parts); index++) {
        uint64_t offset = cursor_word(&header, table->word_size);
        if (offset < cursor_offset(&header) || offset >= bytes.size)
            return false;
        *parts[index] = bytes_slice(bytes, offset, bytes.size - offset);
    }
    return table->function_count &&
           table->function_count < table->functions.size / (2 * field_size(table));
}

static uint64_t search_field(const GoTable *table, size_t index) {
    Cursor cursor = cursor_at(table->functions, index * field_size(table));
    return cursor_word(&cursor, field_size(table));
}

static uint64_t function_start(const GoTable *table, size_t number) {
    return table->text_start + search_field(table, 2 * number);
}

bool go_function_at(const GoTable *table, uint64_t address, GoFunction *function) {
    size_t number = 0;
    for (size_t count = table->function_count; count > 1; count -= count / 2)
        number += function_start(table, number + count / 2) <= address ? count / 2 : 0;
    *function = (GoFunction){function_start(table, number), function_start(table, number + 1)};
    if (address < function->start || address >= function->end)
        return false;

    Cursor record = cursor_at(table->functions, search_field(table, 2 * number + 1));
    cursor_skip(&record, field_size(table)); // its address again
    function->name = go_name_at(table, cursor_u32(&record));
    cursor_skip(&record, 8); // the size of its arguments, and where deferred calls return
    function->sp_values = cursor_u32(&record);
    function->file_values = cursor_u32(&record);
    function->line_values = cursor_u32(&record);
    uint32_t value_table_count = cursor_u32(&record);
    function->unit = cursor_u32(&record);
    if (table->version >= GO_1_20)
        function->start_line = cursor_u32(&record);
    cursor_skip(&record, 1); // an id whose meaning changes with each release
    function->flags = cursor_u8(&record);
    cursor_skip(&record, 1);
    uint8_t data_count = cursor_u8(&record);
    function->value_tables = cursor_array(&record, value_table_count, 4);
    if (data_count)
        cursor_skip(&record, -cursor_offset(&record) % field_size(table));
    function->data = cursor_array(&record, data_count, field_size(table));
    return !record.failed;
}

// A table is a run of pairs: a zigzag step in the value, and how far the new value holds.
bool go_value_at(const GoTable *table, const GoFunction *function, uint32_t values,
                 uint64_t address, int32_t *value) {
    enum { STEP_LIMIT = 1 << 20 };
    Cursor cursor = cursor_at(table->values, values);
    uint32_t current = UINT32_MAX;
    uint64_t end = function->start;
    for (unsigned count = 0; values && count < STEP_LIMIT; count++) {
        uint32_t step = (uint32_t)cursor_uleb(&cursor);
        if (step == 0 && count > 0)
            break;
        current += step & 1 ? ~(step >> 1) : step >> 1;
        end += cursor_uleb(&cursor) * table->instruction_alignment;
        if (address < end) {
            *value = (int32_t)current;
            return !cursor.failed;
        }
    }
    return false;
}

uint32_t go_function_values(const GoFunction *function, unsigned number) {
    Cursor cursor = cursor_at(function->value_tables, 4 * (uint64_t)number);
    return cursor_u32(&cursor);
}

uint64_t go_function_data(const GoTable *table, const GoFunction *function, unsigned number) {
    Cursor cursor = cursor_at(function->data, field_size(table) * (uint64_t)number);
    uint64_t field = cursor_word(&cursor, field_size(table));
    if (table->version == GO_1_16)
        return field;
    bool exists = !cursor.failed && field != UINT32_MAX && table->function_data;
    return exists ? table->function_data + field : 0;
}

const char *go_name_at(const GoTable *table, uint32_t offset) {
    Cursor cursor = cursor_at(table->names, offset);
    return cursor_string(&cursor);
}

const char *go_file_name(const GoTable *table, const GoFunction *function, int32_t file) {
    Cursor unit = cursor_at(table->units, 4 * ((uint64_t)function->unit + (uint32_t)file));
    Cursor name = cursor_at(table->files, cursor_u32(&unit));
    return unit.failed ? "" : cursor_string(&name);
}
