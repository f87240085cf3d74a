// Addresses in text, answered as `addr2line -fiC` does.
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "symbols/name_source.h"

typedef struct {
    NameSource *names;
    FILE *out;
    bool print_addresses;
} Symbolizer;

// `words` ends with null. The check refuses one that is no hex number.
[[nodiscard]] Error *symbolize_check_words(char **words);
[[nodiscard]] Error *symbolize_words(const Symbolizer *symbolizer, char **words);
// Answers whatever lines have arrived before it waits for more, so it can serve as a co-process.
// A line that is no address gets "??", which is what such callers use to mark an answer's end.
[[nodiscard]] Error *symbolize_stream(const Symbolizer *symbolizer, int fd);
