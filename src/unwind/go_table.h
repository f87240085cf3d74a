// The table that every Go binary carries, stripped or not, for its own tracebacks: .gopclntab, as
// Go 1.16 and later write it. All addresses are link-time.
#pragma once

#include "base/common.h"

typedef enum { GO_1_16, GO_1_18, GO_1_20 } GoVersion;

typedef struct {
    GoVersion version;
    uint8_t word_size, instruction_alignment;
    uint64_t text_start;    // what functions' addresses count from
    uint64_t function_data; // what go_function_data counts from, or 0 if that is not known
    size_t function_count;
    Bytes names, units, files, values, functions;
} GoTable;

typedef enum {
    GO_TOP_FRAME = 1, // tracebacks end here
    GO_WRITES_SP = 2, // it may move to another stack
} GoFunctionFlags;

typedef struct {
    uint64_t start, end;
    const char *name;
    uint32_t sp_values, file_values, line_values; // for go_value_at
    uint32_t unit;
    uint32_t start_line; // 0 before Go 1.20
    uint8_t flags;
    Bytes value_tables, data; // for go_function_values and go_function_data
} GoFunction;

// `bytes` starts at the table's header, and may run past its end. In a position-independent file
// the caller must then mend `text_start`; `function_data` is always left to it.
bool go_table_parse(Bytes bytes, GoTable *table);

bool go_function_at(const GoTable *table, uint64_t address, GoFunction *function);
// The value at `address` in one of a function's tables of values by pc. False if it has none.
bool go_value_at(const GoTable *table, const GoFunction *function, uint32_t values,
                 uint64_t address, int32_t *value);
// The function's PCDATA table of that number, for go_value_at; 0 if it has none.
uint32_t go_function_values(const GoFunction *function, unsigned number);
// The address of the function's FUNCDATA of that number, or 0.
uint64_t go_function_data(const GoTable *table, const GoFunction *function, unsigned number);

// Both give "" where the table is damaged.
const char *go_name_at(const GoTable *table, uint32_t offset);
const char *go_file_name(const GoTable *table, const GoFunction *function, int32_t file);
