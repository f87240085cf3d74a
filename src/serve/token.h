// The secret that a request must show.
#pragma once

#include "base/memory.h"

typedef struct {
    char *text;
    char *made_path; // of the file that we made for it, which goes with it
} Token;

[[nodiscard]] Error *token_read(Token *token, const char *path);
// A random one, in a new file that only our user can read.
[[nodiscard]] Error *token_make(Token *token);
void token_deinit(Token *token);

// `header` is the value of Authorization, or null. The time taken tells nothing of the token.
bool token_accepts(const Token *token, const char *header);
