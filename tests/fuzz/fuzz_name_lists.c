// Perf maps, jitdumps and kallsyms.
#include "symbols/jit_code.h"
#include "symbols/kallsyms.h"

static void read_generated(JitReader *read, Bytes bytes) {
    SCOPED(jit_code_deinit) JitCode code = {0};
    size_t used = read(&code, (Bytes){bytes.data, bytes.size / 2});
    read(&code, (Bytes){bytes.data + used, bytes.size - used});
    VECTOR_FOR_EACH(piece, &code.history.pieces) {
        bool contested;
        jit_code_find(&code, (NameQuery){piece->start, piece->time}, &(NamedCall){0}, &contested);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_generated(jit_code_read_map, (Bytes){data, size});
    read_generated(jit_code_read_dump, (Bytes){data, size});

    Buffer text = {0};
    buffer_append(&text, data, size);
    SCOPED(kallsyms_deinit) Kallsyms list = {0};
    kallsyms_parse(&list, &text);
    VECTOR_FOR_EACH(range, &list.functions)
        kallsyms_find(&list, range->start, &(KernelSymbol){0});
    return 0;
}
