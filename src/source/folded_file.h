// Folded text, ours or another tool's: "outermost;...;innermost COUNT" on each line.
//
// Some tools begin each line with the process and others do not. Where nothing shows that the first
// field is one, it is a function, and all samples belong to one process with no name.
#pragma once

#include "source/source.h"

bool folded_file_recognize(Bytes start);
ProfileReader folded_file_read;
