// A file, FIFO or standard input, read once from front to back through one interface.
// Regular files are mapped, and their bytes are read where they lie.
#pragma once

#include "base/buffer.h"

typedef struct {
    char *name; // for messages
    int fd;
    Bytes mapped;    // the whole of a regular file; empty for a stream
    uint64_t offset; // of the next byte
    Buffer window;   // a stream's bytes from `offset` on start at `window_start`
    size_t window_start;
    uint64_t released;                       // a mapped file's pages before here were given back
    uint64_t revisited_start, revisited_end; // but for these, which were read since
    int failure; // the errno of a read that failed, which looks like the end
} Input;

// "-" is standard input.
[[nodiscard]] Error *input_open(Input *input, const char *path);
// Reads memory that the caller keeps.
void input_init_bytes(Input *input, const char *name, Bytes bytes);
void input_deinit(Input *input);

// The next `size` bytes, or fewer at the end, without consuming them. A stream's bytes are valid
// until the next call; it blocks only until that many have come.
Bytes input_peek(Input *input, size_t size);
// Consumes up to `size` bytes, and tells whether there were that many.
bool input_skip(Input *input, uint64_t size);
// Peeks at everything that is left, or refuses more than `limit` bytes.
[[nodiscard]] Error *input_peek_rest(Input *input, size_t limit, Bytes *rest);

// Says that a mapped file's bytes before `offset` will hardly be needed again, which keeps a large
// file from counting as our memory. They stay readable.
void input_release(Input *input, uint64_t offset);
// Says that a mapped file was read at `place` again, so that the next release covers that too.
void input_revisit(Input *input, const uint8_t *place);
