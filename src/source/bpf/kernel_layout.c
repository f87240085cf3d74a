#include "source/bpf/kernel_layout.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/btf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "base/file.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"

enum { NESTING_LIMIT = 8, ENUM64_KIND = 19 };

typedef struct {
    const char *type, *path;
    size_t place;
} Field;

#define FIELD(type, path, name) {type, path, offsetof(KernelLayout, name)}

// Those of one type are next to each other.
static const Field fields[] = {
    FIELD("task_struct", "flags", task_flags),
    FIELD("task_struct", "mm", task_mm),
    FIELD("task_struct", "tgid", task_tgid),
    FIELD("task_struct", "group_leader", task_leader),
    FIELD("task_struct", "thread_pid", task_pid),
    FIELD("task_struct", "sas_ss_sp", task_signal_stack),
    FIELD("task_struct", "sas_ss_size", task_signal_stack_size),
#ifdef __x86_64__
    FIELD("task_struct", "thread.fsbase", task_thread_pointer),
    FIELD("task_struct", "thread.tls_array", task_segments),
#else
    FIELD("task_struct", "thread.uw.tp_value", task_thread_pointer),
#endif
    FIELD("mm_struct", "end_code", mm_end_code),
    FIELD("mm_struct", "start_stack", mm_start_stack),
    FIELD("pid", "level", pid_level),
    FIELD("pid", "numbers", pid_numbers),
    FIELD("pid_namespace", "ns.inum", namespace_inode),
};

typedef struct {
    uint32_t id, start, name;
} Aggregate;

typedef struct {
    Bytes types, names;
    VECTOR(Aggregate) aggregates; // the structs and unions, by id
} Types;

static void types_deinit(Types *types) {
    VECTOR_FREE(&types->aggregates);
}

static size_t size_of_details(const struct btf_type *type) {
    size_t count = BTF_INFO_VLEN(type->info);
    switch (BTF_INFO_KIND(type->info)) {
    case BTF_KIND_INT:
    case BTF_KIND_VAR:
    case BTF_KIND_DECL_TAG:
        return sizeof(uint32_t);
    case BTF_KIND_ARRAY:
        return sizeof(struct btf_array);
    case BTF_KIND_ENUM:
    case BTF_KIND_FUNC_PROTO:
        return count * 2 * sizeof(uint32_t);
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION:
    case BTF_KIND_DATASEC:
    case ENUM64_KIND:
        return count * 3 * sizeof(uint32_t);
    default:
        return 0;
    }
}

static void index_aggregates(Types *types) {
    Cursor cursor = cursor_over(types->types);
    for (uint32_t id = 1; cursor_left(&cursor); id++) {
        uint32_t start = (uint32_t)cursor_offset(&cursor);
        struct btf_type type;
        cursor_copy(&cursor, &type, sizeof type);
        cursor_skip(&cursor, size_of_details(&type));
        unsigned kind = BTF_INFO_KIND(type.info);
        if (!cursor.failed && (kind == BTF_KIND_STRUCT || kind == BTF_KIND_UNION))
            VECTOR_PUSH(&types->aggregates, (Aggregate){id, start, type.name_off});
    }
}

static bool is_named(const Types *types, uint32_t name, const char *text, size_t length) {
    Bytes bytes = bytes_slice(types->names, name, length + 1);
    return bytes.data && !bytes.data[length] && memcmp(bytes.data, text, length) == 0;
}

static Cursor open_aggregate(const Types *types, const Aggregate *aggregate,
                             struct btf_type *type) {
    Cursor cursor = cursor_over(types->types);
    cursor_seek(&cursor, aggregate->start);
    cursor_copy(&cursor, type, sizeof *type);
    return cursor_split(&cursor, size_of_details(type));
}

static const Aggregate *find_by_name(const Types *types, const char *name) {
    size_t length = strlen(name);
    VECTOR_FOR_EACH(aggregate, &types->aggregates) {
        if (is_named(types, aggregate->name, name, length))
            return aggregate;
    }
    return nullptr;
}

static const Aggregate *find_by_id(const Types *types, uint32_t wanted) {
    size_t count = COUNT_AT_MOST(types->aggregates.items, types->aggregates.count, id, wanted);
    const Aggregate *last = count ? &types->aggregates.items[count - 1] : nullptr;
    return last && last->id == wanted ? last : nullptr;
}

// In bits, or -1. The members of a nameless member count as its container's.
static int64_t offset_of(const Types *types, const Aggregate *aggregate, const char *path,
                         int depth) {
    if (!aggregate || depth > NESTING_LIMIT)
        return -1;
    struct btf_type type;
    size_t length = strcspn(path, ".");
    for (Cursor members = open_aggregate(types, aggregate, &type); cursor_left(&members);) {
        struct btf_member member;
        cursor_copy(&members, &member, sizeof member);
        if (member.name_off && !is_named(types, member.name_off, path, length))
            continue;
        const char *rest = member.name_off ? path + length + (path[length] == '.') : path;
        int64_t inner =
            *rest ? offset_of(types, find_by_id(types, member.type), rest, depth + 1) : 0;
        if (inner >= 0)
            return inner + (BTF_INFO_KFLAG(type.info) ? BTF_MEMBER_BIT_OFFSET(member.offset)
                                                      : member.offset);
    }
    return -1;
}

Error *kernel_layout_parse(Bytes btf, KernelLayout *layout) {
    Cursor cursor = cursor_over(btf);
    struct btf_header header;
    cursor_copy(&cursor, &header, sizeof header);
    if (header.magic != BTF_MAGIC)
        return error_new(BTF_PATH " is not BTF");
    SCOPED(types_deinit)
    Types types = {bytes_slice(btf, (uint64_t)header.hdr_len + header.type_off, header.type_len),
                   bytes_slice(btf, (uint64_t)header.hdr_len + header.str_off, header.str_len)};
    index_aggregates(&types);
    const Aggregate *aggregate = nullptr;
    for (const Field *field = fields; field < fields + COUNT_OF(fields); field++) {
        if (field == fields || strcmp(field->type, field[-1].type) != 0)
            aggregate = find_by_name(&types, field->type);
        int64_t bits = offset_of(&types, aggregate, field->path, 0);
        if (bits < 0)
            return error_new("this kernel has no %s.%s; use a newer spoor", field->type,
                             field->path);
        *(__u32 *)((char *)layout + field->place) = (__u32)(bits / 8);
    }
    return nullptr;
}

Error *kernel_layout_read(KernelLayout *layout) {
    SCOPED_FD int fd = open(BTF_PATH, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_cure(error_system(errno, "cannot open " BTF_PATH),
                          "use a kernel that is built with CONFIG_DEBUG_INFO_BTF");
    size_t size = (size_t)status.st_size;
    void *mapped = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0); // Linux 6.16 and later
    if (mapped != MAP_FAILED) {
        Error *error = kernel_layout_parse((Bytes){mapped, size}, layout);
        munmap(mapped, size);
        return error;
    }
    SCOPED_VECTOR Buffer contents = {};
    VECTOR_RESERVE(&contents, size + 4 * KIB);
    TRY(error_context(fd_read_all(fd, size, &contents), BTF_PATH));
    return kernel_layout_parse(buffer_bytes(&contents), layout);
}
