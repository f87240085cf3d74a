#include "base/string_table.h"

typedef struct {
    const Strings *strings;
    const char *text;
    size_t length;
} Wanted;

void strings_deinit(Strings *strings) {
    VECTOR_FREE(&strings->texts);
    map_deinit(&strings->ids);
    arena_deinit(&strings->storage);
}

static bool text_matches(const void *context, uint64_t id) {
    const Wanted *wanted = context;
    const char *known = strings_text(wanted->strings, (uint32_t)id);
    return strncmp(known, wanted->text, wanted->length) == 0 && known[wanted->length] == '\0';
}

uint32_t strings_intern_text(Strings *strings, const char *text, size_t length) {
    if (length == 0)
        return 0;
    Wanted wanted = {strings, text, length};
    uint64_t *id = map_at_hashed(&strings->ids, hash_bytes(text, length), text_matches, &wanted);
    if (!*id)
        *id = VECTOR_PUSH(&strings->texts, arena_copy_text(&strings->storage, text, length)) + 1;
    return (uint32_t)*id;
}

uint32_t strings_intern(Strings *strings, const char *text) {
    return text ? strings_intern_text(strings, text, strlen(text)) : 0;
}

const char *strings_keep(Strings *strings, const char *text) {
    return strings_text(strings, strings_intern(strings, text));
}
