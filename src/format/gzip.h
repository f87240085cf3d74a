// gzip, in memory.
#pragma once

#include "base/buffer.h"

bool gzip_recognize(Bytes start);
// Appends one member. Members may follow each other in a file.
void gzip_compress(Bytes plain, Buffer *out);
// Fills an empty `out` with every member, and refuses more than `limit` bytes with EFBIG. After a
// failure, `out` has the members that were whole.
[[nodiscard]] Error *gzip_decompress(Bytes packed, size_t limit, Buffer *out);
