// The `bpf` source: a program in the kernel copies exactly the live part of the stack.
#pragma once

#include "source/source.h"

LiveSourceOpen bpf_source_open;
