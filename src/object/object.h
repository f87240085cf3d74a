// One ELF file, mapped. It holds no descriptor and outlives the file's name. An object is
// immutable and counted, so threads and processes share it.
#pragma once

#include <stdatomic.h>

#include "base/root.h"
#include "base/vector.h"
#include "object/build_id.h"
#include "unwind/arch.h"

#define VDSO_PATH "[vdso]"

typedef struct {
    uint32_t type, flags;
    uint64_t address, offset, file_size, memory_size;
} Segment;

typedef struct {
    const char *name;
    uint32_t type, link, info;
    uint64_t flags, address, size;
    Bytes bytes; // as stored, so maybe compressed; empty for SHT_NOBITS
} Section;

typedef struct {
    atomic_uint references;
    char *path; // as seen in `root`
    Root *root;
    Bytes image;
    bool is_copy; // `image` is our own memory, and not the file's pages
    BuildId build_id;
    Arch arch;
    uint16_t type; // ET_EXEC, ET_DYN, ...
    bool is_64_bit;
    uint64_t entry;
    uint64_t fingerprint;
    uint64_t stamp; // of its file, or 0
    VECTOR(Segment) segments;
    VECTOR(Section) sections; // by ELF index; none if the headers were stripped
} Object;

[[nodiscard]] Error *object_from_fd(int fd, const char *path, Root *root, Object **object);
[[nodiscard]] Error *object_open(Root *root, const char *path, Object **object);
// Copies `image`, such as a vdso.
[[nodiscard]] Error *object_from_bytes(Bytes image, const char *name, Object **object);
[[nodiscard]] Error *object_of_own_vdso(Object **object);
Object *object_retain(Object *object);
void object_release(Object *object);
DEFINE_SCOPED(Object, object_release)

// False once the file has been overwritten in place, as cp does: `image` then shows the new one.
bool object_is_intact(const Object *object);

const Section *object_section(const Object *object, const char *name);
const Segment *object_segment(const Object *object, uint32_t type);
// From a link-time address to the end of its segment in the file; empty if it has no bytes there.
Bytes object_bytes_at(const Object *object, uint64_t address);
// The link-time address of a byte of the file; `offset` itself if that is not loaded.
uint64_t object_address_at_offset(const Object *object, uint64_t offset);
