#include "unwind/fde.h"

#include <dwarf.h>

enum { FORMAT_BITS = 0x0f, BASE_BITS = 0x70, USUAL_FDE_SIZE = 64 };
// The only layout of a search table that linkers write: pairs of 32-bit offsets from the header.
enum { TABLE_ENCODING = DW_EH_PE_datarel | DW_EH_PE_sdata4, TABLE_ENTRY_SIZE = 8 };

static uint64_t read_number(Cursor *cursor, uint8_t encoding, unsigned word_size) {
    switch (encoding & FORMAT_BITS) {
    case DW_EH_PE_absptr:
        return cursor_word(cursor, word_size);
    case DW_EH_PE_uleb128:
        return cursor_uleb(cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sleb128:
        return (uint64_t)cursor_sleb(cursor);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_u16(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

// `place` is the address of the cursor's next byte.
static uint64_t read_pointer(Cursor *cursor, uint8_t encoding, unsigned word_size, uint64_t place) {
    uint64_t value = read_number(cursor, encoding, word_size);
    if ((encoding & BASE_BITS) == DW_EH_PE_pcrel)
        value += place;
    else if (encoding & BASE_BITS)
        cursor_fail(cursor);
    return word_size == 8 ? value : (uint32_t)value;
}

uint64_t fde_read_address(const Fde *fde, Cursor *cursor) {
    const FrameSection *section = fde->section;
    uint64_t place = section->address + ((uintptr_t)cursor->at - (uintptr_t)section->bytes.data);
    return read_pointer(cursor, fde->address_encoding, section->word_size, place);
}

typedef struct {
    Cursor body;
    bool is_cie;
    uint64_t cie_offset; // of an FDE
    uint64_t offset, next;
} Entry;

// False at the end of the section, which a zero length also marks.
static bool read_entry(const FrameSection *section, uint64_t offset, Entry *entry) {
    Cursor cursor = cursor_over(section->bytes);
    cursor_seek(&cursor, offset);
    uint64_t length = cursor_u32(&cursor);
    bool is_long = length == UINT32_MAX;
    if (is_long)
        length = cursor_u64(&cursor);
    uint64_t id_offset = cursor_offset(&cursor);
    entry->body = cursor_split(&cursor, length);
    entry->offset = offset;
    entry->next = cursor_offset(&cursor);
    if (section->is_debug_frame) {
        entry->cie_offset = cursor_word(&entry->body, is_long ? 8 : 4);
        entry->is_cie = entry->cie_offset == (is_long ? UINT64_MAX : UINT32_MAX);
    } else {
        uint32_t distance = cursor_u32(&entry->body);
        entry->cie_offset = id_offset - distance;
        entry->is_cie = distance == 0;
    }
    return !entry->body.failed;
}

static bool read_augmentation(const char *letters, Cursor data, Fde *fde) {
    for (; *letters; letters++) {
        if (*letters == 'R')
            fde->address_encoding = cursor_u8(&data);
        else if (*letters == 'P')
            read_number(&data, cursor_u8(&data), fde->section->word_size);
        else if (*letters == 'L')
            cursor_skip(&data, 1);
        else if (*letters == 'S')
            fde->is_signal_frame = true;
        else if (*letters != 'B' && *letters != 'G') // aarch64's signing key and tagged stack
            break;
    }
    return !data.failed;
}

static bool read_cie(const FrameSection *section, uint64_t offset, Fde *fde) {
    enum { LONGEST_AUGMENTATION = 16 };
    Entry entry;
    if (!read_entry(section, offset, &entry) || !entry.is_cie)
        return false;
    Cursor *body = &entry.body;
    uint8_t version = cursor_u8(body);
    if (version < 1 || version > 4 ||
        !memchr(body->at, 0, MIN(cursor_left(body), (size_t)LONGEST_AUGMENTATION)))
        return false;
    const char *letters = cursor_string(body);
    if (version == 4)
        cursor_skip(body, 2); // the sizes of addresses and segment selectors
    *fde = (Fde){.section = section, .has_augmentation_data = letters[0] == 'z'};
    fde->code_alignment = cursor_uleb(body);
    fde->data_alignment = cursor_sleb(body);
    fde->return_register = version == 1 ? cursor_u8(body) : cursor_uleb(body);
    if (fde->has_augmentation_data) {
        if (!read_augmentation(letters + 1, cursor_split(body, cursor_uleb(body)), fde))
            return false;
    } else if (strcmp(letters, "S") == 0) {
        fde->is_signal_frame = true;
    } else if (letters[0]) {
        return false;
    }
    fde->initial_instructions = cursor_bytes(body, cursor_left(body));
    return !body->failed;
}

static bool read_fde(const FrameSection *section, Entry *entry, Fde *fde) {
    if (entry->is_cie || !read_cie(section, entry->cie_offset, fde))
        return false;
    Cursor *body = &entry->body;
    fde->offset = entry->offset;
    fde->start = fde_read_address(fde, body);
    fde->end = fde->start + read_number(body, fde->address_encoding, section->word_size);
    if (fde->has_augmentation_data)
        cursor_skip(body, cursor_uleb(body));
    fde->instructions = cursor_bytes(body, cursor_left(body));
    // Linkers leave the FDEs of discarded functions at address 0.
    return !body->failed && fde->start && fde->start < fde->end;
}

bool fde_next(const FrameSection *section, uint64_t *next, Fde *fde) {
    for (Entry entry; read_entry(section, *next, &entry);) {
        *next = entry.next;
        if (read_fde(section, &entry, fde))
            return true;
    }
    return false;
}

static inline FdeIndexEntry index_entry(const FrameSection *section, size_t number) {
    if (section->index)
        return section->index[number];
    int32_t pair[2];
    memcpy(pair, section->header_table.data + number * TABLE_ENTRY_SIZE, sizeof pair);
    return (FdeIndexEntry){section->header_address + (uint64_t)pair[0],
                           section->header_address + (uint64_t)pair[1] - section->address};
}

size_t fde_count(const FrameSection *section) {
    return section->index ? section->index_count : section->header_table.size / TABLE_ENTRY_SIZE;
}

void fde_directory_fill(FdeDirectory *directory, const FrameSection *section) {
    size_t count = fde_count(section);
    directory->base = index_entry(section, 0).start;
    uint64_t span = index_entry(section, count - 1).start - directory->base;
    for (directory->shift = 0; span >> directory->shift >= directory->count;)
        directory->shift++;
    uint32_t *before = directory->entries_before;
    for (size_t number = 0; number < count; number++) {
        uint64_t bucket =
            (index_entry(section, number).start - directory->base) >> directory->shift;
        before[MIN(bucket, directory->count - 1) + 1] = (uint32_t)number + 1;
    }
    for (size_t bucket = 1; bucket <= directory->count; bucket++)
        before[bucket] = MAX(before[bucket], before[bucket - 1]);
}

static bool find_in_section(const FrameSection *section, const FdeDirectory *directory,
                            uint64_t address, Fde *fde) {
    size_t first = 0;
    size_t count = fde_count(section);
    if (directory) {
        uint64_t bucket = (address - directory->base) >> directory->shift;
        const uint32_t *before = &directory->entries_before[MIN(bucket, directory->count - 1)];
        first = MAX(before[0], 1) - 1; // which may reach into the bucket
        count = before[1] - first;
    }
    if (!count)
        return false;
    // A large table is cold, and seven probes at once cost hardly more than one.
    enum { WAYS = 8 };
    for (size_t step; (step = count / WAYS);) {
        size_t passed = 0;
        for (size_t way = 1; way < WAYS; way++)
            passed += index_entry(section, first + way * step).start <= address;
        first += passed * step;
        count = passed == WAYS - 1 ? count - passed * step : step;
    }
    for (; count > 1; count -= count / 2)
        first += index_entry(section, first + count / 2).start <= address ? count / 2 : 0;
    uint64_t offset = index_entry(section, first).offset;
    prefetch(bytes_slice(section->bytes, offset + USUAL_FDE_SIZE, 1).data);
    Entry entry;
    return read_entry(section, offset, &entry) && read_fde(section, &entry, fde) &&
           fde->start <= address && address < fde->end;
}

bool fde_find(const UnwindTables *tables, uint64_t address, Fde *fde) {
    const FrameSection *section = &tables->eh_frame;
    const FdeDirectory *directory =
        tables->directory ? tables->directory(tables->context) : nullptr;
    for (unsigned number = 0; section; number++) {
        if (find_in_section(section, TAKE(directory), address, fde))
            return true;
        section =
            tables->further_section ? tables->further_section(tables->context, number) : nullptr;
    }
    return false;
}

void tables_read_header(UnwindTables *tables, uint64_t header_address) {
    uint8_t word_size = arch_info(tables->arch)->word_size;
    Cursor header = cursor_over(tables_bytes_at(tables, header_address));
    uint8_t version = cursor_u8(&header);
    uint8_t address_encoding = cursor_u8(&header);
    uint8_t count_encoding = cursor_u8(&header);
    uint8_t table_encoding = cursor_u8(&header);
    uint64_t address = read_pointer(&header, address_encoding, word_size, header_address + 4);
    if (version != 1 || header.failed)
        return;
    tables->eh_frame = (FrameSection){tables_bytes_at(tables, address), address, word_size,
                                      .header_address = header_address};
    uint64_t count = read_number(&header, count_encoding, word_size);
    if (table_encoding == TABLE_ENCODING)
        tables->eh_frame.header_table = cursor_array(&header, count, TABLE_ENTRY_SIZE);
}
