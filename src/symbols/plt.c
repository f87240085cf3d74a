#include "symbols/plt.h"

#include "base/text.h"

constexpr uint64_t LONGEST_HEADER = 32;

// Linkers lay stubs out in many ways, so each is decoded to see which slot it jumps through.
typedef struct {
    uint64_t start, slot;
} Stub;

typedef struct {
    uint64_t slot, addend;
    uint32_t symbol, type;
} Relocation;

void plt_deinit(Plt *plt) {
    map_deinit(&plt->relocations);
}

// i386 keeps an addend in the slot, and the others in the relocation.
static size_t relocation_size(const Object *object) {
    return object->is_64_bit ? sizeof(Elf64_Rela) : sizeof(Elf32_Rel);
}

static Bytes relocations_of(const Object *object, bool lazy) {
    const char *names[2][2] = {{".rel.dyn", ".rel.plt"}, {".rela.dyn", ".rela.plt"}};
    const Section *section = object_section(object, names[object->is_64_bit][lazy]);
    return section ? section->bytes : (Bytes){};
}

static Relocation read_relocation(const Object *object, Bytes bytes) {
    Cursor cursor = cursor_over(bytes);
    if (object->is_64_bit) {
        Elf64_Rela row;
        cursor_copy(&cursor, &row, sizeof row);
        return (Relocation){row.r_offset, (uint64_t)row.r_addend, ELF64_R_SYM(row.r_info),
                            ELF64_R_TYPE(row.r_info)};
    }
    Elf32_Rel row;
    cursor_copy(&cursor, &row, sizeof row);
    Cursor slot = cursor_over(object_bytes_at(object, row.r_offset));
    return (Relocation){row.r_offset, cursor_u32(&slot), ELF32_R_SYM(row.r_info),
                        ELF32_R_TYPE(row.r_info)};
}

// The relative relocations come first and are nearly all there are, so this goes from the end.
// i386 numbers these two types as x86-64 does.
static void index_relocations(Plt *plt, const Object *object, Bytes table) {
    uint32_t relative = object->arch == ARCH_AARCH64 ? R_AARCH64_RELATIVE : R_X86_64_RELATIVE;
    uint32_t data_pointer = object->arch == ARCH_AARCH64 ? R_AARCH64_ABS64 : R_X86_64_64;
    size_t size = relocation_size(object);
    for (size_t index = table.size / size; index--;) {
        Bytes row = bytes_slice(table, index * size, size);
        Relocation relocation = read_relocation(object, row);
        if (relocation.type == relative)
            break;
        if (relocation.type != data_pointer)
            map_put_pointer(&plt->relocations, relocation.slot, row.data);
    }
}

static bool take(Cursor *code, const char *bytes) {
    size_t size = strlen(bytes);
    bool matches = cursor_left(code) >= size && memcmp(code->at, bytes, size) == 0;
    cursor_skip(code, matches ? size : 0);
    return matches;
}

static uint64_t slot_of_lazy_relocation(const Object *object, uint64_t number) {
    size_t size = relocation_size(object);
    uint64_t offset = object->is_64_bit ? number * size : number;
    return read_relocation(object, bytes_slice(relocations_of(object, true), offset, size)).slot;
}

// The slot of the x86 stub that starts here, or 0.
static uint64_t decode_x86(const Object *object, const Section *section, uint64_t start) {
    Cursor code = cursor_over(section->bytes);
    cursor_seek(&code, start - section->address);
    take(&code, object->is_64_bit ? "\xf3\x0f\x1e\xfa" : "\xf3\x0f\x1e\xfb"); // endbr
    // A push of the relocation's number, or mold's move of it to a register, and then a jump.
    if (take(&code, "\x68") || take(&code, object->is_64_bit ? "\x41\xbb" : "\xb9")) {
        uint32_t number = cursor_u32(&code);
        take(&code, "\xf2"); // bnd
        return take(&code, "\xe9") || take(&code, "\xff") ? slot_of_lazy_relocation(object, number)
                                                          : 0;
    }
    take(&code, "\xf2");
    if (take(&code, "\xff\x25")) {
        uint32_t operand = cursor_u32(&code);
        return object->is_64_bit ? section->address + cursor_offset(&code) + (int32_t)operand
                                 : operand;
    }
    if (!take(&code, "\xff\xa3"))
        return 0;
    // i386 counts from ebx, which points to .got.plt. mold alone counts up from .got.
    int32_t offset = (int32_t)cursor_u32(&code);
    const Section *table = object_section(object, ".got.plt");
    if (!table || (offset >= 0 && strcmp(section->name, ".plt.got") == 0))
        table = object_section(object, ".got");
    return table ? table->address + offset : 0;
}

// Stubs have 8 or 16 bytes.
static Stub find_x86(const Object *object, const Section *section, uint64_t address) {
    uint64_t start = address & ~UINT64_C(7);
    uint64_t slot = decode_x86(object, section, start);
    return slot ? (Stub){start, slot} : (Stub){start - 8, decode_x86(object, section, start - 8)};
}

static uint32_t instruction_at(const Section *section, uint64_t address) {
    Cursor code = cursor_over(section->bytes);
    cursor_seek(&code, address - section->address);
    return cursor_u32(&code);
}

// [bti c]; adrp x16, PAGE; ldr x17, [x16, OFFSET]; add; [autia1716]; br x17; padding.
static Stub find_aarch64(const Section *section, uint64_t address) {
    const uint32_t bti = 0xd503245f;
    uint64_t at = address & ~UINT64_C(3);
    at += instruction_at(section, at) == bti ? 4 : 0;
    for (int back = 0; back < 6; back++, at -= 4) {
        uint32_t adrp = instruction_at(section, at);
        uint32_t load = instruction_at(section, at + 4);
        if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
            continue;
        int64_t pages = (int32_t)((adrp >> 5 << 2 | (adrp >> 29 & 3)) << 11) / 2048;
        return (Stub){instruction_at(section, at - 4) == bti ? at - 4 : at,
                      (at & ~UINT64_C(0xfff)) + (uint64_t)(pages * 4096) +
                          (load >> 10 & 0xfff) * 8};
    }
    return (Stub){};
}

// The lazy relocations come in the order of their slots, with most linkers.
static const uint8_t *guess_lazy_relocation(const Object *object, uint64_t slot) {
    Bytes table = relocations_of(object, true);
    size_t size = relocation_size(object);
    uint64_t number = (slot - read_relocation(object, table).slot) / (object->is_64_bit ? 8 : 4);
    Bytes row = bytes_slice(table, MIN(number, table.size) * size, size);
    return row.size && read_relocation(object, row).slot == slot ? row.data : nullptr;
}

static const uint8_t *find_relocation(Plt *plt, const Object *object, uint64_t slot) {
    const uint8_t *row = guess_lazy_relocation(object, slot);
    // The others' table first, as it is then the likelier.
    for (; !row && !(row = map_get_pointer(&plt->relocations, slot)) && plt->indexed_tables < 2;
         plt->indexed_tables++)
        index_relocations(plt, object, relocations_of(object, plt->indexed_tables));
    return row;
}

static const char *name_of_slot(Plt *plt, const Object *object, const SymbolTable *own,
                                uint64_t slot) {
    const uint8_t *row = find_relocation(plt, object, slot);
    if (!row)
        return nullptr;
    Relocation relocation = read_relocation(object, (Bytes){row, relocation_size(object)});
    if (relocation.symbol) {
        Elf64_Sym symbol = elf_symbol_at(&plt->symbols, relocation.symbol);
        const char *name = elf_symbol_name(&plt->symbols, &symbol);
        return *name ? name : nullptr;
    }
    // An indirect function of the binary's own, such as strlen in libc, named by its resolver.
    Symbol resolver = symbol_table_find(own, relocation.addend);
    return resolver.start == relocation.addend ? resolver.name : nullptr;
}

static bool holds_stubs(const Section *section) {
    return (section->flags & SHF_EXECINSTR) &&
           (text_starts_with(section->name, ".plt") || strcmp(section->name, ".iplt") == 0);
}

static void find_bounds(Plt *plt, const Object *object) {
    plt->symbols = elf_symbols_of(object, SHT_DYNSYM);
    plt->start = UINT64_MAX;
    VECTOR_FOR_EACH(section, &object->sections) {
        if (holds_stubs(section)) {
            plt->start = MIN(plt->start, section->address);
            plt->end = MAX(plt->end, section->address + section->size);
        }
    }
}

bool plt_find(Plt *plt, const Object *object, const SymbolTable *own, uint64_t address,
              Symbol *found) {
    if (!plt->symbols.object)
        find_bounds(plt, object);
    if (address < plt->start || address >= plt->end)
        return false;
    VECTOR_FOR_EACH(section, &object->sections) {
        if (address - section->address >= section->size || !holds_stubs(section))
            continue;
        Stub stub = object->arch == ARCH_AARCH64 ? find_aarch64(section, address)
                                                 : find_x86(object, section, address);
        const char *name = stub.slot ? name_of_slot(plt, object, own, stub.slot) : nullptr;
        *found = (Symbol){name, .start = name ? stub.start : section->address};
        if (!name && address - section->address < LONGEST_HEADER &&
            !strcmp(section->name, PLT_HEADER))
            found->name = PLT_HEADER;
        return true;
    }
    return false;
}
