#include "cli/embedding.h"

#include "export/export.h"

const Option embedding_options[] = {
    {0, "with-source", nullptr, "put the text of the sampled source files into the HTML page",
     parse_flag, offsetof(SourceOptions, wanted)},
    {0, "source-map", "OLD=NEW", "source files under OLD are now under NEW; may be repeated",
     parse_texts, offsetof(SourceOptions, maps)},
    {},
};
