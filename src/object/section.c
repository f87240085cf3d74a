#include "object/section.h"

#include <elf.h>
#include <libdeflate.h>
#include <lzma.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"

enum { METHOD_ZLIB = 1, METHOD_ZSTD = 2 };

// Real debug data shrinks by a factor of 3 to 30, and only small tables by more.
constexpr int MAX_RATIO = 200;
constexpr size_t ALWAYS_ALLOWED = 64 * MIB;
// Deflate stops short of a full buffer by less than its longest unit, a stored block.
constexpr size_t DEFLATE_SLACK = 64 * KIB;

static uint64_t size_limit(Bytes stored) {
    return MAX(ALWAYS_ALLOWED, MAX_RATIO * (uint64_t)stored.size);
}

static const Section *find_section(const Object *object, const char *name) {
    const Section *section = object_section(object, name);
    if (!section && text_starts_with(name, ".debug_")) {
        char older[64];
        snprintf(older, sizeof older, ".z%s", name + 1);
        section = object_section(object, older);
    }
    return section && section->bytes.size ? section : nullptr;
}

bool section_exists(const Object *object, const char *name) {
    return find_section(object, name) != nullptr;
}

static void consult_cache(const Object *object, const char *cache, SectionData *data) {
    data->place = section_cache_place(cache, object, data->stored, data->size);
    void *kept = section_cache_map(&data->place);
    if (kept)
        *data = (SectionData){
            {kept, data->size}, data->size, .memory = kept, .memory_size = data->size};
}

Error *section_open(const Object *object, const char *name, const char *cache, SectionData *data) {
    *data = (SectionData){};
    const Section *section = find_section(object, name);
    if (!section)
        return nullptr;
    Cursor cursor = cursor_over(section->bytes);
    uint32_t method = METHOD_ZLIB;
    uint64_t size;
    if (section->flags & SHF_COMPRESSED) {
        unsigned word = object->is_64_bit ? 8 : 4;
        method = (uint32_t)cursor_word(&cursor, word);
        size = cursor_word(&cursor, word);
        cursor_skip(&cursor, word);
    } else if (text_starts_with(section->name, ".zdebug_")) {
        cursor_skip(&cursor, strlen("ZLIB"));
        size = __builtin_bswap64(cursor_u64(&cursor));
    } else {
        *data = (SectionData){section->bytes, section->bytes.size};
        return nullptr;
    }
    if (cursor.failed || (method != METHOD_ZLIB && method != METHOD_ZSTD))
        return error_new("%s is compressed in an unknown way", name);
    Bytes stored = cursor_bytes(&cursor, cursor_left(&cursor));
    if (size > size_limit(stored))
        return error_new("%s would grow more than %d times, which is the limit", name, MAX_RATIO);
    *data = (SectionData){
        .size = size, .stored = stored, .method = method, .stored_in_file = !object->is_copy};
    if (method == METHOD_ZLIB) // zstd is several times faster, and may have no checksum
        consult_cache(object, cache, data);
    return nullptr;
}

// Untouched pages cost nothing. Huge ones spare the page faults, which cost as much as inflating.
static void reserve_memory(SectionData *data) {
    size_t alignment = data->size >= WORTH_HUGE_PAGES ? HUGE_PAGE : 1;
    size_t size = data->size + 2 * (alignment - 1);
    uint8_t *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        memory_exhausted();
    data->memory = memory;
    data->memory_size = size;
    data->bytes.data = memory + -(uintptr_t)memory % alignment;
    if (alignment > 1)
        madvise(memory, size, MADV_HUGEPAGE);
}

// libdeflate cannot pause, but it writes in order and stops where the buffer ends.
static bool inflate_start(SectionData *data, size_t size) {
    struct libdeflate_decompressor *inflater = memory_checked(libdeflate_alloc_decompressor());
    size_t room = MIN(size + DEFLATE_SLACK, data->size);
    enum libdeflate_result result = libdeflate_zlib_decompress(
        inflater, data->stored.data, data->stored.size, (void *)data->bytes.data, room, nullptr);
    libdeflate_free_decompressor(inflater);
    data->bytes.size = room < data->size ? size : room;
    return result == (room < data->size ? LIBDEFLATE_INSUFFICIENT_SPACE : LIBDEFLATE_SUCCESS);
}

static bool unpack_zstd(SectionData *data) {
    data->bytes.size = data->size;
    return ZSTD_decompress((void *)data->bytes.data, data->size, data->stored.data,
                           data->stored.size) == data->size;
}

// They come back from the page cache if they are read again.
static void give_back_pages(Bytes mapped) {
    uintptr_t skew = (uintptr_t)mapped.data % (uintptr_t)getpagesize();
    madvise((void *)(mapped.data - skew), mapped.size + skew, MADV_DONTNEED);
}

Error *section_extend(SectionData *data, uint64_t size) {
    if (!data->stored.size || MIN(size, data->size) <= data->bytes.size)
        return nullptr;
    // Going further means starting again, which about every other recording comes to. So only a
    // first try stops early, with room to spare, and only if that saves half of the work.
    size = MIN(size, data->size) + data->size / 16;
    if (data->memory || size > data->size / 2)
        size = data->size;
    if (!data->memory)
        reserve_memory(data);
    memory_will_fill((void *)data->bytes.data, MIN(size, WORTH_HUGE_PAGES));
    bool intact = data->method == METHOD_ZLIB ? inflate_start(data, size) : unpack_zstd(data);
    if (data->stored_in_file)
        give_back_pages(data->stored);
    if (intact && data->bytes.size == data->size)
        section_cache_store(&data->place, data->bytes);
    if (!intact)
        data->size = data->bytes.size = 0;
    if (data->bytes.size == data->size)
        data->stored = (Bytes){};
    return intact ? nullptr : error_new("a compressed section is damaged");
}

Error *section_load(const Object *object, const char *name, SectionData *data) {
    TRY(section_open(object, name, nullptr, data));
    return section_extend(data, UINT64_MAX);
}

void section_deinit(SectionData *data) {
    if (data->memory)
        munmap(data->memory, data->memory_size);
    *data = (SectionData){};
}

const char *section_supplement_link(const Object *object, BuildId *id) {
    const Section *standard = find_section(object, ".debug_sup");
    const Section *link = standard ?: find_section(object, ".gnu_debugaltlink");
    if (!link)
        return nullptr;
    Cursor cursor = cursor_over(link->bytes);
    cursor_skip(&cursor, standard ? 3 : 0); // a version and a flag
    const char *path = cursor_string(&cursor);
    *id =
        build_id_of(cursor_bytes(&cursor, standard ? cursor_uleb(&cursor) : cursor_left(&cursor)));
    return path;
}

Object *section_mini_debug_info(const Object *object) {
    const Section *section = find_section(object, ".gnu_debugdata");
    SCOPED(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    if (!section || lzma_stream_decoder(&stream, 256 * MIB, 0) != LZMA_OK)
        return nullptr;
    stream.next_in = section->bytes.data;
    stream.avail_in = section->bytes.size;
    SCOPED_VECTOR Buffer image = {};
    lzma_ret result = LZMA_OK;
    while (result == LZMA_OK && image.count < size_limit(section->bytes)) {
        VECTOR_RESERVE(&image, 64 * KIB);
        stream.next_out = image.items + image.count;
        stream.avail_out = image.capacity - image.count;
        result = lzma_code(&stream, LZMA_FINISH);
        image.count = stream.total_out;
    }
    Object *inner = nullptr;
    if (result == LZMA_STREAM_END && image.count)
        error_free(object_from_bytes(buffer_bytes(&image), object->path, &inner));
    return inner;
}
