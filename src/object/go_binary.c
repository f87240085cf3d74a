#include "object/go_binary.h"

#include <elf.h>

#include "base/cursor.h"

// Places, in words, in the runtime's `moduledata`, whose first word points to the table.
enum { MODULE_NAMES = 1, MODULE_TEXT = 22, MODULE_DATA_1_18 = 38, MODULE_DATA_1_20 = 40 };

static Bytes segment_bytes(const Object *object, const Segment *segment) {
    return bytes_slice(object->image, segment->offset, segment->file_size);
}

static bool is_built_by_go(const Object *object) {
    static const char note_head[] = "\4\0\0\0Go\0"; // its type and name
    VECTOR_FOR_EACH(segment, &object->segments) {
        Bytes notes = segment_bytes(object, segment);
        if (segment->type == PT_NOTE && notes.size &&
            memmem(notes.data, MIN(notes.size, 4 * KIB), note_head, sizeof note_head))
            return true;
    }
    return object_section(object, ".go.buildinfo");
}

// An external linker may merge the table into another section, and headers may be stripped.
static uint64_t find_table(const Object *object, GoTable *table) {
    const Section *section = object_section(object, ".gopclntab");
    if (section && go_table_parse(section->bytes, table))
        return section->address;
    if (!is_built_by_go(object))
        return 0;
    size_t budget = object->image.size; // segments may overlap
    VECTOR_FOR_EACH(segment, &object->segments) {
        Bytes bytes = segment->type == PT_LOAD ? segment_bytes(object, segment) : (Bytes){};
        for (size_t at = -segment->address % 4; at + 4 < bytes.size && budget >= 4;
             at += 4, budget -= 4) {
            if (bytes.data[at + 3] == 0xff &&
                go_table_parse(bytes_slice(bytes, at, bytes.size - at), table))
                return segment->address + at;
        }
    }
    return 0;
}

// Some linkers leave a pointer's value in its relocation alone.
static Cursor relocations(const Object *object) {
    const Section *section = object->is_64_bit ? object_section(object, ".rela.dyn") : nullptr;
    return cursor_over(section ? section->bytes : (Bytes){});
}

static uint64_t pointer_at(const Object *object, uint64_t address) {
    Cursor stored = cursor_over(object_bytes_at(object, address));
    uint64_t value = cursor_word(&stored, object->is_64_bit ? 8 : 4);
    Elf64_Rela relocation;
    for (Cursor cursor = relocations(object); !value && cursor_left(&cursor);) {
        cursor_copy(&cursor, &relocation, sizeof relocation);
        value = relocation.r_offset == address ? (uint64_t)relocation.r_addend : 0;
    }
    return value;
}

// The first place in writable data that points to `address`, or 0.
static uint64_t find_pointer_to(const Object *object, uint64_t address) {
    Elf64_Rela relocation;
    for (Cursor cursor = relocations(object); cursor_left(&cursor);) {
        cursor_copy(&cursor, &relocation, sizeof relocation);
        if ((uint64_t)relocation.r_addend == address)
            return relocation.r_offset;
    }
    unsigned word_size = object->is_64_bit ? 8 : 4;
    size_t budget = object->image.size;
    VECTOR_FOR_EACH(segment, &object->segments) {
        if (segment->type != PT_LOAD || !(segment->flags & PF_W))
            continue;
        Cursor cursor = cursor_over(segment_bytes(object, segment));
        cursor_skip(&cursor, -segment->address % word_size);
        for (; cursor_left(&cursor) && budget >= word_size; budget -= word_size) {
            if (cursor_word(&cursor, word_size) == address)
                return segment->address + cursor_offset(&cursor) - word_size;
        }
    }
    return 0;
}

bool object_go_table(const Object *object, GoTable *table) {
    uint64_t address = find_table(object, table);
    if (!address || table->version == GO_1_16)
        return address;
    uint64_t word = table->word_size;
    uint64_t module = find_pointer_to(object, address);
    if (module && object_bytes_at(object, pointer_at(object, module + MODULE_NAMES * word)).data ==
                      table->names.data) {
        unsigned data = table->version == GO_1_18 ? MODULE_DATA_1_18 : MODULE_DATA_1_20;
        table->text_start = pointer_at(object, module + MODULE_TEXT * word);
        table->function_data = pointer_at(object, module + data * word);
    }
    return table->text_start;
}
