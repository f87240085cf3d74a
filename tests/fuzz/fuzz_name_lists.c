// Perf maps, jitdumps and kallsyms.
#include "symbols/jit_code.h"
#include "symbols/kallsyms.h"

static void read_generated(JitReader *read, Bytes bytes) {
    SCOPED(jit_code_deinit) JitCode code = {};
    size_t used = read(&code, (Bytes){bytes.data, bytes.size / 2});
    read(&code, (Bytes){bytes.data + used, bytes.size - used});
    VECTOR_FOR_EACH(piece, &code.history.pieces) {
        bool contested;
        jit_code_find(&code, (NameQuery){piece->start, piece->time}, &(NamedCall){}, &contested);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_generated(jit_code_read_map, (Bytes){data, size});
    read_generated(jit_code_read_dump, (Bytes){data, size});

    Buffer text = {};
    buffer_append(&text, data, size);
    SCOPED(kallsyms_deinit) Kallsyms list = {};
    kallsyms_parse(&list, &text);
    VECTOR_FOR_EACH(range, &list.functions)
        kallsyms_find(&list, range->start, &(KernelSymbol){});
    return 0;
}
