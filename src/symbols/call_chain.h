// The answer for one address, under construction.
#pragma once

#include "base/vector.h"
#include "symbols/name_source.h"

// From the innermost inlined function to the real one.
typedef VECTOR(NamedCall) CallChain;

// Far above what compilers make; deeper calls count as part of the function at this depth.
enum { MAX_INLINE_DEPTH = 1000 };
