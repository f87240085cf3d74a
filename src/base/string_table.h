// A table of distinct strings with dense ids. A zeroed table is ready; id 0 is always "".
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vector.h"

typedef struct {
    StringVector texts; // by id, less one
    Map ids;
    Arena storage;
} Strings;

void strings_deinit(Strings *strings);

// The text holds no NUL.
uint32_t strings_intern_text(Strings *strings, const char *text, size_t length);
// null counts as "".
uint32_t strings_intern(Strings *strings, const char *text);

static inline size_t strings_count(const Strings *strings) {
    return strings->texts.count + 1;
}

static inline const char *strings_text(const Strings *strings, uint32_t id) {
    return id ? strings->texts.items[id - 1] : "";
}

// The table's own copy, which lasts as long as the table: equal texts give equal pointers.
const char *strings_keep(Strings *strings, const char *text);
