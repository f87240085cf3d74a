// Shorter forms of demangled C++, Rust and other function names.
#pragma once

#include "base/buffer.h"

// Appends the name without its return type, parameters and anonymous namespaces. Template
// arguments become `arguments`, such as "<...>" or "".
void function_name_simplify(Buffer *out, const char *name, const char *arguments);

// Appends the name without what changes from build to build: hashes, and the suffixes of a
// compiler's copies such as ".isra.0" and " [clone .cold]".
void function_name_stabilize(Buffer *out, const char *name);
