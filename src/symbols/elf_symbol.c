#include "symbols/elf_symbol.h"

static const Section *section_of_type(const Object *object, uint32_t type) {
    VECTOR_FOR_EACH(section, &object->sections) {
        if (section->type == type)
            return section;
    }
    return nullptr;
}

static uint64_t dynamic_value(const Object *object, uint64_t tag) {
    const Segment *dynamic = object_segment(object, PT_DYNAMIC);
    if (!dynamic)
        return 0;
    unsigned word = object->is_64_bit ? 8 : 4;
    Cursor cursor = cursor_over(bytes_slice(object->image, dynamic->offset, dynamic->file_size));
    for (uint64_t found; (found = cursor_word(&cursor, word)) != DT_NULL;) {
        uint64_t value = cursor_word(&cursor, word);
        if (found == tag)
            return value;
    }
    return 0;
}

static Bytes dynamic_table(const Object *object, uint64_t tag) {
    uint64_t address = dynamic_value(object, tag);
    return address ? object_bytes_at(object, address) : (Bytes){};
}

// Only the hash tables tell how many dynamic symbols there are. GNU's ends with the last chain.
static size_t count_dynamic_symbols(const Object *object) {
    Cursor hash = cursor_over(dynamic_table(object, DT_HASH));
    cursor_skip(&hash, 4);
    if (!hash.failed)
        return cursor_u32(&hash);
    hash = cursor_over(dynamic_table(object, DT_GNU_HASH));
    uint32_t buckets = cursor_u32(&hash);
    uint32_t first_hashed = cursor_u32(&hash);
    uint32_t filter_words = cursor_u32(&hash);
    cursor_skip(&hash, 4 + (uint64_t)filter_words * (object->is_64_bit ? 8 : 4));
    size_t last = first_hashed;
    for (; buckets && !hash.failed; buckets--) {
        uint32_t chain = cursor_u32(&hash);
        last = MAX(last, chain);
    }
    cursor_skip(&hash, 4 * (last - first_hashed));
    while (!(cursor_u32(&hash) & 1) && !hash.failed)
        last++;
    return hash.failed ? 0 : last + 1;
}

ElfSymbols elf_symbols_of(const Object *object, uint32_t type) {
    ElfSymbols table = {object};
    size_t row_size = object->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
    const Section *rows = section_of_type(object, type);
    if (rows && rows->link < object->sections.count) {
        table.rows = rows->bytes;
        table.names = object->sections.items[rows->link].bytes;
    } else if (type == SHT_DYNSYM && !object->sections.count) {
        table.rows = bytes_slice(dynamic_table(object, DT_SYMTAB), 0,
                                 count_dynamic_symbols(object) * row_size);
        table.names = dynamic_table(object, DT_STRTAB);
    }
    if (type == SHT_DYNSYM)
        table.versions = dynamic_table(object, DT_VERSYM);
    table.count = MIN(table.rows.size / row_size, (size_t)1 << 30);
    return table;
}
