// The answer for one address, under construction.
#pragma once

#include "base/vector.h"
#include "symbols/name_source.h"

// From the innermost inlined function to the real one.
typedef VECTOR(NamedCall) InlineChain;

// Far above what compilers make; deeper calls count as part of the function at this depth.
enum { INLINE_CHAIN_LIMIT = 1000 };
