#include "profile/spoor_file.h"

#include <inttypes.h>

#include "profile/file/decode.h"
#include "profile/file/encode.h"
#include "profile/turns.h"

bool spoor_file_recognize(Bytes start) {
    return chunk_file_recognize(start);
}

Error *spoor_file_read(Input *input, Profile *profile) {
    SCOPED(chunk_reader_deinit) ChunkReader reader = {};
    TRY(chunk_reader_init(&reader, input));
    SCOPED(decoder_deinit) Decoder decoder = {.profile = profile};
    for (size_t count = 0; !decoder.ended; count++) {
        uint64_t offset = input->offset;
        ChunkOutcome outcome = chunk_reader_next(&reader);
        if (outcome == CHUNK_READ && decode_chunk(&decoder, reader.columns))
            continue;
        const char *fault = outcome == CHUNK_CUT_SHORT ? "cut short" : "damaged";
        if (count == 0)
            return error_new("%s is %s at byte %" PRIu64 ", before its first sample", input->name,
                             fault, offset);
        SCOPED_FREE char *note = memory_printf("%s is %s at byte %" PRIu64 "; read up to there",
                                               path_base_name(input->name), fault, offset);
        profile_add_note(profile, note, 1);
        break;
    }
    profile_complete_names(profile);
    profile_apply_turns(profile);
    return nullptr;
}

typedef struct {
    ChunkWriter writer;
    Error *error;
} WholeFile;

static void write_chunk(void *context, Chunk *chunk) {
    WholeFile *file = context;
    file->error = error_first(file->error, chunk_writer_write(&file->writer, chunk));
    chunk_deinit(chunk);
}

Error *spoor_file_write(const Profile *profile, int fd) {
    WholeFile file = {.writer = {.fd = fd}};
    ChunkSink sink = {write_chunk, &file};
    SCOPED(stack_encoder_deinit) StackEncoder stacks = {};
    SCOPED(name_encoder_deinit) NameEncoder names = {};
    encode_stacks(&stacks, profile, &sink);
    encode_names(&names, &profile->names, &sink);
    encode_end(&sink);
    chunk_writer_deinit(&file.writer);
    return file.error;
}
