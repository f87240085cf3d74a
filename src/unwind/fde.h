// The entries of .eh_frame and .debug_frame: an FDE describes one function, and its CIE holds what
// many have in common.
#pragma once

#include "base/cursor.h"
#include "unwind/tables.h"

typedef struct {
    const FrameSection *section;
    uint64_t offset; // in the section
    uint64_t start, end;
    Bytes initial_instructions, instructions;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_register;
    uint8_t address_encoding;
    bool has_augmentation_data;
    bool is_signal_frame;
} Fde;

// The FDE that covers `address`, in any of the tables' sections.
bool fde_find(const UnwindTables *tables, uint64_t address, Fde *fde);
// The first sound FDE at or after `*next`, which moves past it.
bool fde_next(const FrameSection *section, uint64_t *next, Fde *fde);
// Reads an address from a cursor that lies in the FDE's section.
uint64_t fde_read_address(const Fde *fde, Cursor *cursor);

size_t fde_count(const FrameSection *section);
// The section is not empty. The caller sets `count`, at least 2, and gives one more zeroed entries.
void fde_directory_fill(FdeDirectory *directory, const FrameSection *section);
