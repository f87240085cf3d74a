#include "format/gzip.h"

#include <errno.h>
#include <libdeflate.h>

#include "base/cursor.h"

enum { LEVEL = 2, USUAL_RATIO = 32, BEST_POSSIBLE_RATIO = 1032 };

DEFINE_SCOPED(struct libdeflate_compressor, libdeflate_free_compressor)
DEFINE_SCOPED(struct libdeflate_decompressor, libdeflate_free_decompressor)

bool gzip_recognize(Bytes start) {
    return start.size >= 3 && memcmp(start.data, "\x1f\x8b\x08", 3) == 0;
}

void gzip_compress(Bytes plain, Buffer *out) {
    SCOPED(libdeflate_free_compressor_scoped)
    struct libdeflate_compressor *compressor = memory_checked(libdeflate_alloc_compressor(LEVEL));
    size_t room = libdeflate_gzip_compress_bound(compressor, plain.size);
    VECTOR_RESERVE(out, room);
    out->count +=
        libdeflate_gzip_compress(compressor, plain.data, plain.size, out->items + out->count, room);
}

// The last member's size as it states it, which for most files is the size of everything.
static size_t stated_size(Bytes packed) {
    Cursor cursor = cursor_over(bytes_slice(packed, packed.size - 4, 4));
    return MIN((size_t)cursor_u32(&cursor), packed.size * BEST_POSSIBLE_RATIO);
}

Error *gzip_decompress(Bytes packed, size_t limit, Buffer *out) {
    SCOPED(libdeflate_free_decompressor_scoped)
    struct libdeflate_decompressor *decompressor = memory_checked(libdeflate_alloc_decompressor());
    size_t room = MAX(stated_size(packed), 64 * KIB);
    // One that says it is too large is a bomb, or is cut short, and little room tells which.
    size_t most = room > limit ? MIN(limit, packed.size * USUAL_RATIO) : limit;
    for (Cursor cursor = cursor_over(packed); cursor_left(&cursor);) {
        room = MIN(room, most - out->count);
        VECTOR_RESERVE(out, room);
        size_t used;
        size_t made;
        enum libdeflate_result result =
            libdeflate_gzip_decompress_ex(decompressor, cursor.at, cursor_left(&cursor),
                                          out->items + out->count, room, &used, &made);
        if (result == LIBDEFLATE_SUCCESS) {
            cursor_skip(&cursor, used);
            out->count += made;
        } else if (result != LIBDEFLATE_INSUFFICIENT_SPACE) {
            return error_new("the gzip data from byte %zu to byte %zu is cut short or damaged",
                             cursor_offset(&cursor), packed.size);
        } else if (room == most - out->count) {
            return error_system(EFBIG, "it unpacks to over the limit of %zu MiB", limit / MIB);
        } else {
            room *= 4;
        }
    }
    return nullptr;
}
