#include "object/object.h"

#include <errno.h>
#include <gelf.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/map.h"

// A file this small costs little to copy, and is then safe from being overwritten in place.
constexpr size_t COPIED_SIZE = 128 * KIB;

DEFINE_SCOPED(Elf, elf_end)

static void note_build_id(Object *object, Bytes notes, size_t alignment) {
    if (!object->build_id.size)
        object->build_id = build_id_of(build_id_in_notes(notes, alignment));
}

static void read_sections(Object *object, Elf *elf) {
    size_t count;
    size_t names_index;
    GElf_Shdr header;
    if (elf_getshdrnum(elf, &count) != 0 || elf_getshdrstrndx(elf, &names_index) != 0 ||
        !gelf_getshdr(elf_getscn(elf, names_index), &header))
        return;
    Bytes names = bytes_slice(object->image, header.sh_offset, header.sh_size);
    for (size_t index = 0; index < count && gelf_getshdr(elf_getscn(elf, index), &header);
         index++) {
        Cursor name = cursor_over(names);
        cursor_seek(&name, header.sh_name);
        Section section = {.name = cursor_string(&name),
                           .type = header.sh_type,
                           .link = header.sh_link,
                           .info = header.sh_info,
                           .flags = header.sh_flags,
                           .address = header.sh_addr,
                           .size = header.sh_size};
        if (header.sh_type != SHT_NOBITS)
            section.bytes = bytes_slice(object->image, header.sh_offset, header.sh_size);
        if (header.sh_type == SHT_NOTE)
            note_build_id(object, section.bytes, header.sh_addralign);
        VECTOR_PUSH(&object->sections, section);
    }
}

static void read_segments(Object *object, Elf *elf) {
    size_t count = 0;
    GElf_Phdr header;
    elf_getphdrnum(elf, &count);
    for (size_t index = 0; index < count && gelf_getphdr(elf, (int)index, &header); index++) {
        VECTOR_PUSH(&object->segments, (Segment){header.p_type, header.p_flags, header.p_vaddr,
                                                 header.p_offset, header.p_filesz, header.p_memsz});
        if (header.p_type == PT_NOTE)
            note_build_id(object, bytes_slice(object->image, header.p_offset, header.p_filesz),
                          header.p_align);
    }
}

// The headers and the build id are in the first page.
static uint64_t fingerprint(Bytes image) {
    return hash_bytes(image.data, MIN(image.size, 4 * KIB));
}

bool object_is_intact(const Object *object) {
    return object->is_copy || fingerprint(object->image) == object->fingerprint;
}

// Takes over the mapping of `image`.
static Error *object_create(Bytes image, bool is_copy, const char *path, Root *root,
                            Object **result) {
    SCOPED(object_release_scoped) Object *object = NEW(Object);
    *object = (Object){1, memory_copy_string(path), root_retain(root), image, is_copy};
    elf_version(EV_CURRENT);
    SCOPED(elf_end_scoped) Elf *elf = elf_memory((char *)image.data, image.size);
    GElf_Ehdr header;
    if (!elf || !gelf_getehdr(elf, &header))
        return error_new("%s is not an ELF file, or is damaged", path);
    if (header.e_ident[EI_DATA] != ELFDATA2LSB)
        return error_new("%s is for a big-endian CPU, which is not supported", path);
    object->arch = arch_of_elf_machine(header.e_machine);
    object->type = header.e_type;
    object->is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64;
    object->entry = header.e_entry;
    object->fingerprint = fingerprint(image);
    read_sections(object, elf);
    read_segments(object, elf);
    *result = TAKE(object);
    return nullptr;
}

static void *map_anonymous(size_t size) {
    return mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
                -1, 0);
}

// What cannot be read stays zeros, which is damage like any other.
static void *map_copy(int fd, size_t size) {
    void *copy = map_anonymous(size);
    [[maybe_unused]] ssize_t got = copy == MAP_FAILED ? 0 : pread(fd, copy, size, 0);
    return copy;
}

Error *object_from_fd(int fd, const char *path, Root *root, Object **object) {
    struct stat status;
    if (fstat(fd, &status) != 0 || status.st_size < EI_NIDENT)
        return error_new("%s is not an ELF file", path);
    size_t size = (size_t)status.st_size;
    void *data = size <= COPIED_SIZE ? map_copy(fd, size)
                                     : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return error_system(errno, "cannot map %s", path);
    TRY(object_create((Bytes){data, size}, size <= COPIED_SIZE, path, root, object));
    (*object)->stamp = file_stamp(&status);
    return nullptr;
}

Error *object_open(Root *root, const char *path, Object **object) {
    SCOPED_FD int fd = -1;
    TRY(root_open(root, path, &fd));
    return object_from_fd(fd, path, root, object);
}

Error *object_from_bytes(Bytes image, const char *name, Object **object) {
    void *copy = map_anonymous(image.size);
    if (copy == MAP_FAILED)
        return error_system(errno, "cannot copy %s", name);
    memcpy(copy, image.data, image.size);
    return object_create((Bytes){copy, image.size}, true, name, nullptr, object);
}

// The section headers are the last thing in a vdso.
Error *object_of_own_vdso(Object **object) {
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return error_new("this kernel has no vdso");
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return object_from_bytes((Bytes){(const void *)header, size}, VDSO_PATH, object);
}

Object *object_retain(Object *object) {
    if (object)
        object->references++;
    return object;
}

void object_release(Object *object) {
    if (!object || --object->references)
        return;
    munmap((void *)object->image.data, object->image.size);
    VECTOR_FREE(&object->segments);
    VECTOR_FREE(&object->sections);
    root_release(object->root);
    free(object->path);
    free(object);
}

const Section *object_section(const Object *object, const char *name) {
    VECTOR_FOR_EACH(section, &object->sections) {
        if (strcmp(section->name, name) == 0)
            return section;
    }
    return nullptr;
}

const Segment *object_segment(const Object *object, uint32_t type) {
    VECTOR_FOR_EACH(segment, &object->segments) {
        if (segment->type == type)
            return segment;
    }
    return nullptr;
}

Bytes object_bytes_at(const Object *object, uint64_t address) {
    VECTOR_FOR_EACH(segment, &object->segments) {
        uint64_t into = address - segment->address;
        if (segment->type == PT_LOAD && into < segment->file_size)
            return bytes_slice(object->image, segment->offset + into, segment->file_size - into);
    }
    return (Bytes){};
}

uint64_t object_address_at_offset(const Object *object, uint64_t offset) {
    VECTOR_FOR_EACH(segment, &object->segments) {
        if (segment->type == PT_LOAD && offset - segment->offset < segment->file_size)
            return offset - segment->offset + segment->address;
    }
    return offset;
}
