#include "symbols/dwarf/form.h"

#include <dwarf.h>

uint8_t form_size(Encoding encoding, uint32_t form) {
    // clang-format off
    switch (form) {
    case DW_FORM_flag_present: case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_data1: case DW_FORM_ref1: case DW_FORM_flag: case DW_FORM_strx1:
    case DW_FORM_addrx1:
        return 1;
    case DW_FORM_data2: case DW_FORM_ref2: case DW_FORM_strx2: case DW_FORM_addrx2:
        return 2;
    case DW_FORM_strx3: case DW_FORM_addrx3:
        return 3;
    case DW_FORM_data4: case DW_FORM_ref4: case DW_FORM_ref_sup4: case DW_FORM_strx4:
    case DW_FORM_addrx4:
        return 4;
    case DW_FORM_data8: case DW_FORM_ref8: case DW_FORM_ref_sup8: case DW_FORM_ref_sig8:
        return 8;
    case DW_FORM_data16:
        return 16;
    case DW_FORM_addr:
        return encoding.address_size;
    case DW_FORM_ref_addr:
        return encoding.version <= 2 ? encoding.address_size : encoding.offset_size;
    case DW_FORM_strp: case DW_FORM_line_strp: case DW_FORM_strp_sup: case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt: case DW_FORM_GNU_strp_alt:
        return encoding.offset_size;
    default:
        return FORM_SIZE_VARIES;
    }
    // clang-format on
}

static uint64_t read_varying(uint32_t form, Cursor *cursor) {
    // clang-format off
    switch (form) {
    case DW_FORM_udata: case DW_FORM_ref_udata: case DW_FORM_strx: case DW_FORM_addrx:
    case DW_FORM_loclistx: case DW_FORM_rnglistx: case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        return cursor_uleb(cursor);
    // clang-format on
    case DW_FORM_sdata:
        return (uint64_t)cursor_sleb(cursor);
    case DW_FORM_string:
        return (uintptr_t)cursor_string(cursor);
    case DW_FORM_block:
    case DW_FORM_exprloc:
        cursor_skip(cursor, cursor_uleb(cursor));
        return 0;
    case DW_FORM_block1:
    case DW_FORM_block2:
    case DW_FORM_block4:
        cursor_skip(cursor, form_read_fixed(cursor, form == DW_FORM_block1   ? 1
                                                    : form == DW_FORM_block2 ? 2
                                                                             : 4));
        return 0;
    default:
        cursor_fail(cursor);
        return 0;
    }
}

Value form_read(Encoding encoding, uint32_t form, Cursor *cursor) {
    if (form == DW_FORM_indirect)
        form = (uint32_t)cursor_uleb(cursor);
    uint8_t size = form_size(encoding, form);
    return (Value){size == FORM_SIZE_VARIES ? read_varying(form, cursor)
                                            : form_read_fixed(cursor, size),
                   form};
}
