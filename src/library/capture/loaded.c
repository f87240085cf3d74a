#include "library/capture/loaded.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <stdatomic.h>
#include <sys/auxv.h>

#include "library/capture/own_memory.h"
#include "library/capture/raw_file.h"
#include "library/capture/start_files.h"
#include "unwind/fde.h"

static void find_segments(Loaded *object) {
    if (loaded_is_program(object)) {
        object->segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
        object->segment_count = getauxval(AT_PHNUM);
        return;
    }
    // The loader reports an object with gaps one segment at a time.
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)object->start;
    if (memcmp(header, ELFMAG, SELFMAG) != 0)
        header = (const Elf64_Ehdr *)own_page_at(object->map->l_addr).data;
    if (header && memcmp(header, ELFMAG, SELFMAG) == 0) {
        const uint8_t *table = (const uint8_t *)header + header->e_phoff;
        bool is_mapped =
            header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) <= STACK_PAGE_SIZE ||
            own_page_at((uintptr_t)table).size >= header->e_phnum * sizeof(Elf64_Phdr);
        object->segments = (const Elf64_Phdr *)table;
        object->segment_count = is_mapped ? header->e_phnum : 0;
    }
}

bool loaded_find(uint64_t address, Loaded *object) {
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0) {
        *object = (Loaded){};
        return false;
    }
    *object = (Loaded){(uintptr_t)found.dlfo_map_start, (uintptr_t)found.dlfo_map_end,
                       found.dlfo_link_map, .frame_header = (uintptr_t)found.dlfo_eh_frame};
    find_segments(object);
    return true;
}

// The loader lists itself among the objects that it loaded at start-up, and appends all later ones,
// so the links before it never change.
bool loaded_is_permanent(const Loaded *object) {
    static const struct link_map *_Atomic loader;
    Loaded found;
    if (loaded_is_program(object))
        return true;
    if (!loader && loaded_find(getauxval(AT_BASE), &found))
        loader = found.map;
    for (const struct link_map *map = loader; map; map = map->l_prev) {
        if (map == object->map)
            return true;
    }
    return false;
}

Bytes loaded_segment(const Loaded *object, uint64_t address) {
    for (size_t index = 0; index < object->segment_count; index++) {
        const Elf64_Phdr *segment = &object->segments[index];
        uint64_t start = object->map->l_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_R) &&
            address - start < segment->p_filesz)
            return (Bytes){(const uint8_t *)start, segment->p_filesz};
    }
    return (Bytes){};
}

static Bytes bytes_at(const Loaded *object, uint64_t address) {
    if (!object->map)
        return own_page_at(address);
    Bytes segment = loaded_segment(object, address);
    uint64_t into = address - (uintptr_t)segment.data;
    return segment.size ? (Bytes){(const uint8_t *)address, segment.size - into} : segment;
}

Bytes loaded_build_id(const Loaded *object) {
    for (size_t index = 0; index < object->segment_count; index++) {
        const Elf64_Phdr *segment = &object->segments[index];
        if (segment->p_type != PT_NOTE)
            continue;
        Bytes notes = bytes_at(object, object->map->l_addr + segment->p_vaddr);
        Bytes id = build_id_in_notes(bytes_slice(notes, 0, segment->p_filesz), segment->p_align);
        if (id.size)
            return id;
    }
    return (Bytes){};
}

static Bytes table_bytes_at(void *object, uint64_t address) {
    return bytes_at(object, address);
}

// For want of a search table, and of memory to build one in: an index of just the wanted FDE.
static void index_by_scanning(FrameSection *section, uint64_t address, FdeIndexEntry *entry) {
    Fde fde;
    for (uint64_t next = 0; fde_next(section, &next, &fde);) {
        if (fde.start <= address && address < fde.end) {
            *entry = (FdeIndexEntry){fde.start, fde.offset};
            section->index = entry;
            section->index_count = 1;
            return;
        }
    }
}

// They use run-time addresses, as everything in them is relative or was relocated.
static UnwindTables tables_of(const Loaded *object) {
    UnwindTables tables = {
        .arch = ARCH_HOST, .bytes_at = table_bytes_at, .context = (void *)object};
    if (object->frame_header) {
        tables_read_header(&tables, object->frame_header);
    } else if (loaded_is_program(object)) {
        uint64_t start = object->map->l_addr + program_eh_frame();
        if (start != object->map->l_addr)
            tables.eh_frame = (FrameSection){bytes_at(object, start), start, sizeof(void *)};
    }
    return tables;
}

uint64_t loaded_fde(const Loaded *object, uint64_t address) {
    UnwindTables tables = tables_of(object);
    Fde fde;
    bool has_steps = fde_find(&tables, address, &fde) && fde.instructions.size &&
                     fde.instructions.data[0] != DW_CFA_nop;
    return has_steps ? tables.eh_frame.address + fde.offset : 0;
}

bool loaded_rule(const Loaded *object, uint64_t pc, bool is_interrupted, FullRule *rule) {
    uint64_t address = pc - !is_interrupted;
    UnwindTables tables = tables_of(object);
    FdeIndexEntry entry;
    if (!tables.eh_frame.header_table.size)
        index_by_scanning(&tables.eh_frame, address, &entry);
    return rule_find(&tables, address, rule) ||
           start_files_rule(object->map, &tables, pc, is_interrupted, rule);
}
