// The rows of a .spoor file, which its checksums keep from the fuzzer of whole files. The input is
// a series of pieces: a column's number, a length and that many bytes.
#include "profile/file/decode.h"
#include "report/paths.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    SCOPED_PROFILE Profile *profile = profile_create();
    SCOPED(decoder_deinit) Decoder decoder = {profile};
    Cursor columns[COLUMN_COUNT];
    for (Column column = 0; column < COLUMN_COUNT; column++)
        columns[column] = cursor_over((Bytes){});
    for (Cursor input = cursor_over((Bytes){data, size}); cursor_left(&input);) {
        Column column = cursor_u8(&input) % COLUMN_COUNT;
        columns[column] = cursor_over(cursor_bytes(&input, cursor_u8(&input)));
    }
    decode_chunk(&decoder, columns);
    profile_complete_names(profile);
    SCOPED(paths_deinit) Paths paths;
    paths_init(&paths, profile);
    return 0;
}
