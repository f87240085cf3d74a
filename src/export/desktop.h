// Hands a page to the user's browser.
#pragma once

#include "base/error.h"

// The command that opens a page, or null where there is no desktop of our own.
const char *desktop_browser(void);

// Where the page of the profile at `path` goes: the current folder, unless it is `to_be_opened`
// and a sandboxed browser could not read it there.
[[nodiscard]] Error *desktop_place_page(const char *path, bool to_be_opened, char **page);

// `command` is split at spaces and runs without a shell. It may outlive us.
[[nodiscard]] Error *desktop_open(const char *command, const char *absolute_path);
