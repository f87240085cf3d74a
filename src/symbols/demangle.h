// From a symbol to the name that its function has in the source.
#pragma once

#include "base/arena.h"

// The length of a symbol without its version (@GLIBC_2.34) and without the marks that compilers
// give to the parts and copies of a function (.cold, .part.0, .isra.0).
size_t symbol_stem_length(const char *symbol);
bool symbol_is_mangled(const char *symbol);

// The stem, demangled if it is C++ or Rust. It is `symbol` itself where nothing changes.
const char *demangle(Arena *arena, const char *symbol);
