#include "source/bpf/kernel_layout.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    error_free(kernel_layout_parse((Bytes){data, size}, &(KernelLayout){}));
    return 0;
}
