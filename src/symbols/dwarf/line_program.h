// Runs the little program that a line table is stored as.
#pragma once

#include <dwarf.h>

#include "base/cursor.h"

typedef struct {
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    const uint8_t *operand_counts; // of the standard opcodes, from 1
} LineRules;

typedef struct {
    uint64_t address;
    uint32_t file, line, discriminator;
} LineRow;

// What each sequence of rows starts from.
#define FIRST_LINE_ROW ((LineRow){0, 1, 1})

typedef enum { LINE_PROGRAM_END, LINE_ROW, LINE_SEQUENCE_END } LineStep;

static inline bool line_program_extended(Cursor *program, LineRow *row) {
    Cursor operation = cursor_split(program, cursor_uleb(program));
    uint8_t opcode = cursor_u8(&operation);
    if (opcode == DW_LNE_set_address)
        row->address = cursor_word(&operation, cursor_left(&operation) == 8 ? 8 : 4);
    else if (opcode == DW_LNE_set_discriminator)
        row->discriminator = (uint32_t)cursor_uleb(&operation);
    return opcode == DW_LNE_end_sequence;
}

// Advances `row` to the next one. Inline, as it runs for every row of every table in use.
__attribute__((always_inline)) static inline LineStep
line_program_step(const LineRules *rules, Cursor *program, LineRow *row) {
    row->discriminator = 0;
    while (cursor_left(program)) {
        uint8_t opcode = cursor_u8(program);
        if (opcode >= rules->opcode_base) {
            uint8_t special = opcode - rules->opcode_base;
            row->address += special / rules->line_range * rules->instruction_size;
            row->line += rules->line_base + special % rules->line_range;
            return LINE_ROW;
        }
        switch (opcode) {
        case 0:
            if (line_program_extended(program, row))
                return LINE_SEQUENCE_END;
            break;
        case DW_LNS_copy:
            return LINE_ROW;
        case DW_LNS_advance_pc:
            row->address += cursor_uleb(program) * rules->instruction_size;
            break;
        case DW_LNS_advance_line:
            row->line += (uint32_t)cursor_sleb(program);
            break;
        case DW_LNS_set_file:
            row->file = (uint32_t)cursor_uleb(program);
            break;
        case DW_LNS_const_add_pc:
            row->address +=
                (255 - rules->opcode_base) / rules->line_range * rules->instruction_size;
            break;
        case DW_LNS_fixed_advance_pc:
            row->address += cursor_u16(program);
            break;
        default:
            for (unsigned left = rules->operand_counts[opcode - 1]; left; left--)
                cursor_uleb(program);
        }
    }
    return LINE_PROGRAM_END;
}
