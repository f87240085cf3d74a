// Where the running kernel keeps the fields that the BPF program reads, from its own BTF.
//
// libbpf's relocation does the same, but first copies and indexes all of the kernel's types, which
// takes as long as the rest of our start-up together.
#pragma once

#include "base/error.h"
#include "source/bpf/shared.h"

[[nodiscard]] Error *kernel_layout_read(KernelLayout *layout);
[[nodiscard]] Error *kernel_layout_parse(Bytes btf, KernelLayout *layout);
